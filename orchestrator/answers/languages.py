"""The words that mark, deny or join answers, in the languages that models usually reply in."""

import re
from collections.abc import Iterable
from itertools import groupby

LATIN = "a-zA-ZÀ-ÖØ-öø-ɏḀ-ỿ"
_SPACED = f"{LATIN}Ѐ-ӿ"  # Scripts whose words end at a space. Chinese and Japanese have none.


def one_of(table: str) -> str:
    """A pattern for any whole word of a table, in which _ stands for a space."""
    words = sorted(table.split(), key=len, reverse=True)
    spaced = [word for word in words if re.match(f"[{_SPACED}]", word)]
    others = [word for word in words if word not in spaced]
    pattern = "|".join([rf"(?<![{_SPACED}])(?i:{'|'.join(spaced)})(?![{_SPACED}])", *others])
    return f"(?:{pattern.replace('_', ' ')})"


def scanner(words: Iterable[str]) -> re.Pattern[str]:
    """Finds any of `words` in any case. Spelling out both cases of the initial lets `re` skip to the candidates."""
    branches = []
    for initial, group in groupby(sorted(words, reverse=True), key=lambda word: word[0]):
        endings = "|".join(re.escape(word[1:]) for word in group)
        branches += [f"{re.escape(case)}(?i:{endings})" for case in sorted({initial, initial.upper()})]
    return re.compile("|".join(branches))


_ANSWER_NOUNS = """
    antwort antwoord svar svaret vastaus válasz respuesta resposta réponse risposta răspuns răspunsul odpowiedź odpověď
    cevap yanıt jawaban jawabannya jawapan jibu sagot đáp_án đáp_số câu_trả_lời ответ відповідь отговор απάντηση
    الإجابة الجواب پاسخ جواب תשובה उत्तर উত্তর సమాధానం பதில் விடை คำตอบ 答案 答 答え 正解 정답 답 답변
"""
ANSWER_NOUNS = [noun.replace("_", " ") for noun in _ANSWER_NOUNS.split()]
ADJECTIVE_AFTER = one_of("""
    final finale correcta correcte corretta correta corect definitiva esatta giusta akhir benar đúng cuối_cùng
    النهائية الصحيحة النهائي الصحيح نهایی הסופית הנכונה สุดท้าย 应该 应 就
""")
COPULA = one_of("""
    ist lautet is är er on es sería est è é este to je adalah ialah ni ay là равен будет είναι هي هو היא
    है হল হলো คือ 是 为 為 选 は 은 는
""")
CLOSING_COPULA = "है|ہے|است"
THEREFORE = one_of("also daher somit donc entonces quindi portanto")
FINAL = one_of("final finale correct endgültige endantwort окончательный итоговый 最终 最終 최종 अंतिम")
CHECK = one_of("""
    check checking verify verification probe controle kontrolle vérification comprobación verificación verifica
    verificação проверка 验算 验证 检验 検算 검산
""")
REMARK = one_of("""
    richtig korrekt falsch correcta correcte correta corretta incorrecta fausse верный правильный
    正确 对的 错误 合理 正しい
""")
NEGATION = (
    r"(?:(?i:n['’]t\b)|"
    + one_of("""
        not neither nor never cannot except excluding unlikely other_than rather_than instead_of anything_but
        no_longer far_from
        nicht weder kein keine niet inte ikke pas no_es non_è não nie değil bukan không не
        不是 不能 不应 不为 不等于 并非 排除
    """)
    + ")"
)
DENIAL_AFTER = r"ではな|ではあり|じゃな|[이가] 아[니닙닌]|नहीं|değil|不正确|不对|是?错"
OR = one_of("or and/or oder ou o oppure eller lub veya atau hoặc или або 或者 或 または か 또는 أو या")
AND = one_of("and as_well_as und et y e en och og ve dan và и 和 与 及 と 와 과 및 و और")
OPTION = one_of(
    "option options choice choices letter opción opção opzione alternativa letra lettre вариант 选项 選択肢"
)
DECIMAL_COMMA_WORDS = one_of("""
    ist sind das und insgesamt beträgt kostet antwort het zijn antwoord är svar jest wynosi odpowiedź
    el los las una cuesta respuesta est les il donc sont réponse è sono quindi risposta é são portanto resposta
    cevap toplam adalah jawaban là đáp [а-я]{3,}
""")
"""Common words of languages that write 2,5 for 2.5, and that English lacks."""
