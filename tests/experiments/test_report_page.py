"""The page, in Chromium."""

import re
import shutil
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest
from experiments.report_runs import (  # noqa: F401
    chain,
    failed,
    few_orders,
    no_drawing,
    random_problems,
    record,
    report_of,
    rewrite,
    sweep,
    trained,
)
from forking import Words

from orchestrator.backends import Capability, Replay
from orchestrator.experiments import run
from orchestrator.experiments.folder import RunFolder
from orchestrator.experiments.report import Report, charts, explorer
from orchestrator.measures import StepScores
from orchestrator.strategies import Decision, Fork, Needs, Plan

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = "</script><!--<script><img src=x onerror=alert(1)><b>bold</b> &amp; \U0001f600 [x](http://example.com)"
DOUBTFUL = {"text": "Surely maybe \\boxed{2}", "token_logprobs": [-0.01, -3.0, -0.7], "answer_logprob": 0}
LONG = chain("\\frac{1}{2}", words="## Plan\n**Halve** $x^2$.\n\n" + "More.\n\n" * 60)
PROBLEMS = [
    {"question": "Doubt", "answer": "1", "candidates": [chain(1, -9), chain(1, -9), DOUBTFUL]},
    {"id": "<i>2</i> &=?", "question": MARKUP, "answer": "<u>1</u>", "candidates": [chain("<b>", words=MARKUP)] * 3},
    {"question": "Find \\(\\sqrt{x}\\) at the caf\u00e9", "answer": "\\frac{1}{2}", "candidates": [LONG] * 3},
    {"question": "Outvoted", "answer": "1", "candidates": [chain(2, -9), chain(2, -9), chain(1)]},
    *random_problems(3, k=3),
]


@dataclass
class TwoSteps:
    """Two first steps of two tokens, and two endings for the first of them."""

    needs = Needs(generator=[Capability.FORK], prm=[Capability.STEPS])

    def plan(self, pool):
        forks = [Fork(None, branch, max_tokens=2) for branch in (0, 1)]
        if pool.candidates and not any(chain.is_live for chain in pool.candidates[:2]):
            forks += [Fork(pool.candidates[0], branch) for branch in (0, 1)]
        if len(pool.candidates) < 4 or any(chain.is_live for chain in pool.candidates):
            return Plan(forks=forks)
        unscored = [StepScores(chain) for chain in pool.candidates if not chain.step_scores]
        return Plan(measures=unscored) if unscored else Decision(pool.candidates[3], "the last")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--no-first-run", *OFFLINE])


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A page of two datasets, with shuffles, seeds, a failed problem, a failed run, a search and training runs."""
    folder = tmp_path_factory.mktemp("page")
    pool, runs = record(folder / "pool.jsonl", PROBLEMS), folder / "runs"
    sweep(runs, pool, "strategy=sc", "k=3", "seed=0,1", "dataset.name=<b>set</b>")
    picsar, ac = sweep(runs, pool, "strategy=picsar,ac", "k=3", "dataset.name=<b>set</b>")
    rewrite(picsar, lambda found: [*found[:-1], failed(found[-1])])
    rewrite(ac, lambda found: list(map(failed, found)))
    words = record(folder / "words.jsonl", [{"question": "Say words", "answer": "1"}])
    keys = ["dataset=file", f"dataset.path={words}", "store=null", f"output={runs}", "seed=0,1"]
    searched, _ = run(keys, sweep=True, generator=Words(), prm=Words(), strategy=TwoSteps())
    rewrite(searched, lambda found: [found[0] | {"candidates": forced(found[0]["candidates"])}])
    for seed in (0, 1):
        trained(
            runs / f"trained{seed}", [{"step": 0, "heldout_pass1": 0.1}, {"step": 1, "heldout_pass1": 0.3}], seed=seed
        )
    return Report([runs]).write(folder / "report"), next(RunFolder(searched["folder"]).rows())


def forced(chains):
    return [*chains[:3], chains[3] | {"forced": True}]


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def page(tab, mixed):
    """Fails the test if the page logs anything, throws, opens a dialog or asks for another file."""
    trouble = []
    listeners = dict.fromkeys(("console", "pageerror", "dialog"), lambda happened: trouble.append(happened))
    listeners["request"] = lambda request: "report.html" in request.url or trouble.append(request.url)
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(color_scheme="light")
    tab.goto("about:blank")
    tab.goto(mixed[0].as_uri())
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not trouble


@pytest.fixture
def replayed(page):
    return page.locator(".explorer", has_text="all 7 problems")


def is_on(root, id):
    expect(root.locator(".reader h3").first).to_have_text(f"Problem {id}")


def test_the_first_screen_has_each_datasets_verdict_and_figure(page):
    for part in page.locator(".verdict :is(p, img)").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    verdict = page.locator(".verdict", has_text="pool.jsonl on <b>set</b>")
    expect(verdict).to_contain_text(re.compile(r"k=3 (is|ties for) best.*generated tokens.*Not significant", re.S))
    expect(verdict.locator("img")).to_have_attribute("alt", "Accuracy against tokens")
    expect(page.locator("[data-name=strategies]")).to_contain_text("the most common answer wins")
    verdict.locator(".caveats").click()
    for caveat in ("every problem failed", "shuffles of one recorded pool", "1 of 7 in picsar"):
        expect(page.locator(".note", has_text=caveat)).to_be_in_viewport()


def test_saved_figures_have_their_title_and_a_name_of_their_own(page):
    assert all(page.locator("figure img").evaluate_all("all => all.map(img => img.naturalWidth > 300)"))
    saved = {}
    for button in [*page.locator(".verdict .save").all(), page.locator("[aria-label=Training] .save").first]:
        with page.expect_download() as saving:
            button.click()
        saved[saving.value.suggested_filename] = list(ElementTree.parse(saving.value.path()).getroot().itertext())
    texts = saved["accuracy-against-tokens-pool-jsonl-on-b-set-b.svg"]
    assert {"Accuracy against tokens", "pool.jsonl on <b>set</b>", "k=3"} <= set(texts)
    assert "Training" in saved["held-out-pass-1-by-step-training.svg"]
    assert len(saved) == 3


def test_tied_points_are_set_apart():
    tied = [charts.Series(name, [100], [50], [40], [60], look) for look, name in enumerate("abc")]
    svg = ElementTree.fromstring(charts.points(tied, "x", "y"))
    marks = [mark for mark in svg.iterfind(".//{*}use") if "stroke: #ffffff" in mark.get("style")]
    left, middle, right = (float(mark.get("x")) for mark in marks)
    assert min(middle - left, right - middle) > 4


def test_maths_and_markdown_are_typeset(replayed):
    replayed.get_by_role("option", name="Find").click()
    for selector in (".question msqrt", ".gold mfrac", ".picks mfrac", ".picked msup", ".picked menclose"):
        expect(replayed.locator(selector).first).to_be_visible()
    assert replayed.locator(".picked :is(h2, strong)").all_inner_texts() == ["Plan", "Halve"]


def test_markup_in_questions_chains_and_names_stays_text(page, replayed):
    replayed.locator(".search").fill("<i>2")
    is_on(replayed, PROBLEMS[1]["id"])
    assert replayed.locator(".question").inner_text() == MARKUP
    assert replayed.locator(".picked .chain").inner_text().startswith(MARKUP)
    assert replayed.locator(".gold").inner_text() == "Gold answer: <u>1</u>"
    assert page.locator("i, u, h2 b, .explorer img, .typeset :is(a, b)").count() == 0
    page.reload()
    is_on(replayed, PROBLEMS[1]["id"])


def test_a_problem_has_a_link_that_reload_back_and_search_keep(page, replayed):
    search, show = replayed.locator(".search"), replayed.locator(".filter")
    search.fill("CAFE  find")
    is_on(replayed, 3)
    search.fill('"cafe find"')
    expect(replayed.locator(".found")).to_have_text("0 of the 7 on this page")
    search.fill("")
    is_on(replayed, 3)
    assert replayed.locator(".link").evaluate("link => link.href") == page.url
    show.select_option("failed")
    expect(replayed.locator(".reason")).to_have_text("Nothing was picked: 429")
    page.reload()
    is_on(replayed, 7)
    expect(show).to_have_value("failed")
    page.go_back()
    is_on(replayed, 3)
    expect(show).to_have_value("")
    expect(replayed.get_by_role("listbox").get_by_role("option")).to_have_count(7)
    page.goto(page.url.replace("problem=3", "problem=99"))
    expect(replayed.locator(".reader")).to_have_text("Problem 99 is not on this page.")


def test_a_passed_over_chain_opens_first_on_the_run_that_passed_it_over(replayed):
    replayed.locator(".filter").select_option("missed")
    replayed.get_by_role("option", name="Outvoted").click()
    is_on(replayed, 4)
    expect(replayed.locator("[aria-current]")).to_contain_text("sc, k=3, shuffle")
    first = replayed.locator("details").first
    expect(first.locator("summary")).to_contain_text("passed over")
    expect(first.locator(".chain")).to_be_in_viewport()


@pytest.mark.parametrize("width", [1280, 375])
def test_the_next_problem_opens_on_its_question(page, replayed, width):
    page.set_viewport_size({"width": width, "height": 700})
    replayed.get_by_role("option", name="Find").click()
    is_on(replayed, 3)
    replayed.locator("details").last.scroll_into_view_if_needed()
    expect(replayed.locator(".question")).not_to_be_in_viewport()
    replayed.locator(".next").click()
    is_on(replayed, 4)
    expect(replayed.locator(".question")).to_be_in_viewport(ratio=1)


def test_the_keyboard_reaches_problems_runs_and_token_values(page, replayed):
    replayed.get_by_role("listbox").press("ArrowDown")
    is_on(replayed, 3)
    page.keyboard.press("Home")
    is_on(replayed, 1)
    page.keyboard.press("Tab")
    expect(replayed.locator(".next")).to_be_focused()
    replayed.locator(".view").press("Space")
    tokens = replayed.locator(".picked .source")
    tokens.wait_for()
    assert tokens.locator("span").evaluate_all("all => all.map(token => [token.textContent, token.className])") == [
        ["Surely", "doubt-0"],
        [" maybe", "doubt-4"],
        [" \\boxed{2}", "doubt-2"],
    ]
    tokens.press("ArrowRight")
    tokens.press("ArrowRight")
    expect(replayed.locator(".readout")).to_have_text('Token 2 of 3 " maybe": probability 0.050, log-prob -3')
    replayed.locator("[aria-current] button").press("ArrowDown")
    expect(replayed.locator(".reason")).to_have_text("Chain 0 was picked: 2 of 3 chains agree")
    expect(replayed.locator("[aria-current] button")).to_be_focused()


def test_a_phone_keeps_row_names_and_dark_mode_is_dark(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    table = page.locator("[data-name=cost]", has_text="picsar").locator(".scroll")
    assert table.evaluate("box => { box.scrollIntoView(); box.scrollLeft = 999; return box.scrollLeft }") > 50
    expect(table.get_by_role("rowheader", name="picsar, k=3")).to_be_in_viewport(ratio=1)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 21)")
    expect(page.locator("figure img").first).to_have_css("filter", re.compile("invert"))


def test_a_search_is_a_tree_of_segments_with_their_own_text_and_score(page, mixed):
    root, chains = page.locator(".explorer", has_text="Say words"), mixed[1]["candidates"]
    root.locator(".view").check()
    expect(root.locator(".segment .source")).to_have_count(4)
    assert root.locator(".tree > li > .segment b").all_inner_texts() == ["Segment 0", "Segment 3", "Segment 1"]
    assert root.locator(".tree ul b").all_inner_texts() == ["Segment 2"]
    assert root.locator(".on-path b").all_inner_texts() == ["Segment 0", "Segment 3"]
    own = root.locator(".on-path .source").all_text_contents()
    assert [own[0], "".join(own)] == [chains[0]["text"], chains[3]["text"]]
    last = root.locator(".on-path summary").last
    expect(last).to_contain_text(f"step score {chains[3]['step_scores'][-1]}")
    expect(last).to_contain_text("answer forced")
    assert "seed 1" in root.locator(".picks").inner_text()
    expect(page.locator("[data-name=cost]", has_text="TwoSteps")).to_contain_text("Forced answers %")


@pytest.mark.usefixtures("no_drawing")
def test_a_small_page_of_tokens_whose_positions_are_unknown(page, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "PAGE_BYTES", 2000)
    report = report_of(tmp_path, PROBLEMS, "k=3", "strategy=picsar", generator=Replay(str(tmp_path / "pool.jsonl")))
    page.goto(report.write(tmp_path).as_uri())
    held = page.locator("[role=option]").count()
    assert 0 < held < 7
    assert f"only {held} of the 7 problems" in page.inner_text(".coverage")
    assert "only those that a run picked have their text" in page.inner_text(".coverage")
    page.check(".view")
    expect(page.locator(".picked .source")).to_have_text(DOUBTFUL["text"])
    assert (page.locator(".chain span").count(), page.locator(".strip span").count()) == (0, 3)
    page.get_by_text("Chain 1", exact=True).click()
    page.get_by_text("not on this page").wait_for()
