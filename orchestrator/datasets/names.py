"""What public datasets call their columns, as `column_key` spells them. A dot leads into an object."""

QUESTIONS = (
    *("question", "problem", "prompt", "questions", "input", "inputs", "query"),
    *("question_stem", "question_text", "problem_text", "problem_statement", "question.stem", "question.text"),
)
CONVERSATIONS = ("messages", "conversation", "conversations", "chat")
INSTRUCTIONS = ("instruction", "instructions")
SYSTEM_PROMPTS = ("system", "system_prompt", "system_message")
CONTEXTS = ("context", "contexts", "passage", "flores_passage", "paragraph", "article", "story", "narrative", "table")
BODIES = ("body",)  # the start of a word problem, which runs on into the question
PICTURES = ("picture", "pictures", "image", "images", "img", "figure", "diagram", "image_url", "image_path", "image_1")

OPTIONS = (
    *("options", "choices", "answer_choices", "answer_options", "possible_answers", "candidate_answers"),
    *("alternatives", "endings", "question.choices", "multiple_choice_targets", "mc1_targets", "target_scores"),
)
OPTION_STEMS = ("", "option", "opt", "op", "choice", "answer", "ans", "mc_answer", "sol", "ending", "alternative")
DISTRACTORS = ("distractor", "distractors", "incorrect_answer", "incorrect_answers", "wrong_answer", "wrong_answers")

GOLDS = (
    *("answer", "gold", "gold_answer", "final_answer", "correct_answer", "expected_answer", "ground_truth", "target"),
    *("answer_number", "reward_model.ground_truth"),
)
LIKELY_GOLDS = (
    *("answers", "answers.text", "answers_spans.spans", "targets", "gt", "expected", "expected_output", "reference"),
    *(
        "reference_answer",
        "ground_truth_answer",
        "gt_answer",
        "ideal",
        "final_ans",
        "final_decision",
        "answer_key",
        "answerkey",
    ),
)
POSSIBLE_GOLDS = ("label", "correct", "solution", "output")
OPTION_KEYS = (  # golds that can only name an option
    *("answer_key", "answerkey", "answer_letter", "answer_label", "answer_choice", "answer_idx", "answer_index"),
    *("correct_option", "correct_choice", "correct_index", "correct_answer_num", "gold_index", "cop"),
)
REPLIES = ("solution", "reply", "response", "output", "completion", "rationale", "explanation")

IDS = ("id", "unique_id", "question_id", "problem_id", "idx")
CONTAINERS = ("question", "answers", "answers_spans", "reward_model", "extra_info", "metadata", "meta", "columns")

# The words of a column's name that say what it holds.
ABOUT_THE_ANSWER = frozenset(
    """answer answers ans solution solutions gold gt truth target targets reference rationale explanation exp
    reasoning cot thinking thought thoughts steps proof decomposition response responses reply completion
    completions output outputs generation generations candidates samples resps pred preds prediction predictions
    chosen rejected score scores reward correct correctness feedback critique attempt trajectories original seed
    annotated annotator annotators validator""".split()  # noqa: SIM905
)
ABOUT_THE_ROW = frozenset(
    """id ids idx index uid uuid qid key no subject subjects topic topics category categories subcategory type
    types kind level difficulty grade field subfield discipline domain domains area skill skills concept theorem
    ability tag tags keywords label labels source sources src origin url link dataset subset split benchmark
    contest competition exam course chapter section title name author authors license licence created updated
    timestamp version language lang model generator style unit units error notes note comment comments remark
    remarks status info meta metadata canary hash file filename reason reasons phrases""".split()  # noqa: SIM905
)
ALWAYS_THE_QUESTION = ("choices", "options", "context", "passage", "paragraph", "document", "documents", "table")
ABOUT_THE_QUESTION = frozenset(
    """question problem prompt input instruction body text content sentence statement premise premises
    hypothesis claim hint hints code expression choice option history tools functions audio video""".split()  # noqa: SIM905
)
