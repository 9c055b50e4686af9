"""Time each feature beside a baseline, and print the tables of docs/reference/performance.md.

    python benchmarks/speed.py                       # about 12 minutes of one core, and 3 GB
    python benchmarks/speed.py --small table label   # the cases with these words, at one size

It needs Linux, the dev extra, and the Hugging Face hub for the default models.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

# A child's peak memory starts at its parent's, so this file imports nothing large.

SMALL, LARGE = 1, 10
HERE = Path(__file__).resolve().parent


class Step(NamedTuple):
    """One fresh process. It runs in the folder of its size, after the steps that it needs."""

    arguments: tuple[str, ...]
    needs: tuple["Step", ...] = ()
    is_call: bool = False
    """Whether only a call counts, and not the start of Python and the imports."""


class Case(NamedTuple):
    name: str
    step: Step
    baseline_name: str
    baseline: Step
    sizes: tuple[int, ...] = (SMALL, LARGE)


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


Measure = Callable[[Step, int], Cost]


def made(name: str) -> Step:
    return Step((str(HERE / "speed_inputs.py"), name, "TIMES"))


def command(words: str, *needs: Step, python: str = "") -> Step:
    return Step((*python.split(), "-m", "zslbench", *words.split()), needs)


def script(words: str, *needs: Step) -> Step:
    """A function of speed_calls.py and its arguments, timed whole as a command is."""
    return Step((str(HERE / "speed_calls.py"), *words.split()), needs)


def call(words: str, *needs: Step) -> Step:
    return script(words, *needs)._replace(is_call=True)


ROWS, NAMES, WIDE = made("rows"), made("names"), made("wide")
PHOTOS, TEXTS, RECORDS = made("photos"), made("texts"), made("records")


def run(method: str, flags: str, *needs: Step, data: str = "rows") -> Step:
    """Into a folder of its own, so that it finds no finished run."""
    out = "_".join([method, *flags.split()])
    return command(f"run --dataset {data} --method {method} {flags} --out {out}", *needs)


def encoding(kind: str, source: str, inputs: Step) -> tuple[Case, Case, Case]:
    """`data extract`, `label`, and `label` once some answers are corrected."""
    given, loop = f"{source} --classes {kind}.txt", script(f"plain_{kind}", inputs)
    extract = command(f"data extract {given} --names-only --out {kind}-set", inputs)
    first = command(f"label {given} --out {kind}-first.csv", inputs)
    corrected = f"label {given} --known {kind}-known.csv --out {kind}-again.csv"
    again = command(corrected, first, python="-X importtime")
    return (
        Case(f"`data extract` {kind}", extract, "fp32 loop", loop),
        Case(f"`label` {kind}", first, "fp32 loop", loop),
        Case(f"`label` {kind} again", again, *TORCH),
    )


def iterations(preset: str, precision: str, count: int, pages: str = "usual") -> Case:
    """`pages` are the baseline's. Under `paper`, the regressor has one turn in five iterations."""
    tuned = call(f"iterations {preset} {count} tuned {precision} huge")
    plain = call(f"iterations {preset} {count} plain fp32 {pages}")
    baseline = "plain, huge pages" if pages == "huge" else "plain"
    return Case(f"{count} iterations, `{preset}`, {precision}", tuned, baseline, plain, (SMALL,))


def as_call(baseline: tuple[str, Step]) -> tuple[str, Step]:
    name, step = baseline
    return name, step._replace(is_call=True)


TORCH = "torch", Step(("-c", "import torch"))
PANDAS = "pandas", script("read_csv rows.csv", ROWS)
NUMPY = "NumPy", script("read_arrays rows", ROWS)
JSON = "JSON", script("read_records", RECORDS)
RIDGE = "ridge", script("ridge", ROWS)
K_MEANS = "k-means", script("k_means rows", ROWS)
NAMES_K_MEANS = "k-means", script("k_means names", NAMES)
PRODUCT = "product", script("product", ROWS)

ESZSL = run("eszsl", "--no-calibrate", ROWS)
CALIBRATED = run("eszsl", "--calibrate", ROWS)
SHORT_GAN = "--no-calibrate --set epochs=3"
SAVED = call("save", ROWS)
FILE = "safetensors", call("copy_model", SAVED)

PHOTO_CASES = encoding("photos", "photos", PHOTOS)
TEXT_CASES = encoding("texts", "texts.csv --text-column text", TEXTS)
NAMES_ALONE = Case("`fit` anchormix, names", call("fit names", NAMES), *as_call(NAMES_K_MEANS))
FEW_STEPS = "--no-calibrate --set pca=192 --set epochs=2 --set iterations=10"
MEMORY = Case(
    "`run` ivaegan, CUB's shape",
    run("ivaegan", FEW_STEPS, WIDE, data="wide"),
    "NumPy",
    script("read_arrays wide", WIDE),
)
PAPER_BF16 = iterations("paper", "bf16", 5)

COMMANDS = [
    Case("`list`", command("list"), "Typer", Step(("-c", "import typer")), (SMALL,)),
    Case("`check` eszsl", command("check eszsl"), *TORCH, (SMALL,)),
    Case(
        "`data import`",
        command("data import --features rows.csv --classes classes.csv --out imported", ROWS),
        *PANDAS,
    ),
    Case("`data export`", command("data export --dataset rows --out exported", ROWS), *NUMPY),
    *PHOTO_CASES,
    *TEXT_CASES,
    Case("`run` eszsl", ESZSL, *RIDGE),
    Case("`run` cached", ESZSL._replace(needs=(ESZSL,)), *NUMPY),
    Case("`run --calibrate`", CALIBRATED, "uncalibrated", ESZSL),
    Case("`run` stata, names", run("stata", "", NAMES, data="names"), *NAMES_K_MEANS),
    Case(
        "`run` ivaegan",
        run("ivaegan", SHORT_GAN, ROWS),
        "plain",
        run("ivaegan", f"{SHORT_GAN} --set engine=plain --precision fp32", ROWS),
    ),
    MEMORY,
    Case(
        "`tune`, 4 trials",
        command("tune --dataset rows --method eszsl --trials 4", ROWS),
        "one run",
        ESZSL,
    ),
    Case(
        "`study` shots",
        command("study shots --dataset rows --method anchormix --seeds 0", ROWS),
        "one run",
        run("anchormix", "--no-calibrate", ROWS),
    ),
    Case("`predict`", command("predict model new.csv --out answers.csv", SAVED), *PANDAS),
    Case(
        "`score`",
        command("score guesses.csv --dataset rows", ROWS),
        "pandas",
        script("read_csv guesses.csv", ROWS),
    ),
    Case("`table`", command("table records", RECORDS), *JSON),
    Case("`compare`", command("compare method0 method1 records", RECORDS), *JSON),
    Case("`report`", command("report records", RECORDS), *JSON),
    Case("`pack`", command("pack records --out all.records.jsonl", RECORDS), *JSON),
    Case("`leaderboard`", command("leaderboard .", RECORDS), *JSON),
]
FUNCTIONS = [
    Case("`from_arrays`", call("from_arrays", ROWS), *as_call(NUMPY)),
    Case("`load_dataset`", call("load_dataset", ROWS), *as_call(NUMPY)),
    Case("`run` eszsl", call("run", ROWS), *as_call(RIDGE)),
    Case("`fit` anchormix", call("fit rows", ROWS), *as_call(K_MEANS)),
    NAMES_ALONE,
    Case("`save`", SAVED, *FILE),
    Case("`load_model`", call("load_model", SAVED), *FILE),
    Case("`predict`", call("predict", SAVED), *as_call(PRODUCT)),
    Case("`score`", call("score", ROWS), "pandas", call("read_csv guesses.csv", ROWS)),
    Case("`results`", call("results", RECORDS), *as_call(JSON)),
]
ESTIMATOR = [
    Case("`fit`", call("estimator fit", ROWS), *as_call(K_MEANS)),
    Case("`predict`", call("estimator predict", ROWS), *as_call(PRODUCT)),
    Case("`predict_proba`", call("estimator predict_proba", ROWS), *as_call(PRODUCT)),
]
ENGINE = [
    PAPER_BF16,
    iterations("paper", "bf16", 5, "huge"),
    iterations("paper", "fp32", 5),
    iterations("fast", "bf16", 100),
]
SECTIONS = {"Commands": COMMANDS, "Functions": FUNCTIONS, "Estimator": ESTIMATOR, "Engine": ENGINE}


def execute(arguments: Sequence[str], folder: Path) -> Cost:
    """Of the whole process: its CPU time, which other programs disturb little, and its peak."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    environment = {
        "HF_HOME": str(user_cache / "huggingface"),
        **os.environ,
        **dict.fromkeys(["XDG_CACHE_HOME", "XDG_STATE_HOME"], str(folder)),
        **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"),
        "TOKENIZERS_PARALLELISM": "false",
        "CUDA_VISIBLE_DEVICES": "",
        "THP_MEM_ALLOC_ENABLE": "1",  # as the commands set it, so that baselines gain too
    }
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{output}\nThis step failed: {' '.join(arguments)}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output)


def measurer(scratch: Path) -> Measure:
    """It runs a step once at each size, however many cases use it."""

    @cache
    def whole(step: Step, times: int) -> Cost:
        for earlier in step.needs:
            measure(earlier, times)
        folder = scratch / f"times{times}"
        folder.mkdir(exist_ok=True)
        return execute([str(times) if word == "TIMES" else word for word in step.arguments], folder)

    def measure(step: Step, times: int) -> Cost:
        cost = whole(step._replace(is_call=False), times)
        return cost._replace(seconds=reported(cost)["seconds"]) if step.is_call else cost

    return measure


def reported(cost: Cost) -> dict[str, float]:
    """What speed_calls.py has printed."""
    return json.loads(next(line for line in cost.output.splitlines() if line.startswith('{"')))


def line(*cells: str) -> str:
    return f"|{'|'.join(cells)}|"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2g}"


def figures(costs: Sequence[Cost]) -> tuple[str, str]:
    return (
        " → ".join(figure(cost.seconds) for cost in costs),
        " → ".join(figure(cost.megabytes) for cost in costs),
    )


def case_line(case: Case, measure: Measure, sizes: Sequence[int]) -> str:
    sizes = [times for times in case.sizes if times in sizes]
    ours = [measure(case.step, times) for times in sizes]
    theirs = [measure(case.baseline, times) for times in sizes]
    ratio = ours[-1].seconds / theirs[-1].seconds
    return line(case.name, *figures(ours), case.baseline_name, *figures(theirs), figure(ratio))


def targets(cases: Sequence[Case], measure: Measure) -> Iterator[tuple[str, str, str]]:
    """What is measured, its target and its figure, for the cases that have such a figure."""

    for kind, target, (extract, _, again) in (
        ("photos", "3", PHOTO_CASES),
        ("texts", "2.5", TEXT_CASES),
    ):
        if extract in cases:
            plain = reported(measure(extract.baseline, LARGE))["seconds"]
            ours = measure(call(f"encode {kind}", *extract.step.needs), LARGE).seconds
            yield f"Speed-up of encoding {kind}", f"≥ {target}", f"{plain / ours:.1f}"
            agreement = call(f"agreement {kind}", extract.step, extract.baseline)
            yield "The same labels", "100%", f"{reported(measure(agreement, LARGE))['share']:.1%}"
        if again in cases:
            has_model = "transformers.modeling_utils" in measure(again.step, LARGE).output
            yield f"Model loaded for {kind} again", "no", "yes" if has_model else "no"
    if NAMES_ALONE in cases:
        small, large = (measure(NAMES_ALONE.step, times).seconds for times in (SMALL, LARGE))
        yield "anchormix's time at tenfold rows", "≤ 12", f"{large / small:.1f}"
    if MEMORY in cases:
        growth, of_data = (
            measure(step, LARGE).megabytes - measure(step, SMALL).megabytes
            for step in (MEMORY.step, MEMORY.baseline)
        )
        yield "Memory's growth over the data's", "≤ 1.7", f"{growth / of_data:.2f}"
    for case in (case for case in ENGINE if case in cases):
        plain, tuned = (measure(step, SMALL).seconds for step in (case.baseline, case.step))
        target = "≥ 8" if case == PAPER_BF16 else ""
        name = f"Speed-up of {case.name.partition(', ')[2]} over {case.baseline_name}"
        yield name, target, f"{plain / tuned:.1f}"


def tables(chosen: dict[str, list[Case]], measure: Measure, sizes: Sequence[int]) -> Iterator[str]:
    yield line("Case", "Seconds", "MB", "Baseline", "Seconds", "MB", "Ratio")
    yield line("---", "--:", "--:", "---", "--:", "--:", "--:")
    for section, cases in chosen.items():
        if cases:
            yield line(f"**{section}**", *[""] * 6)
        yield from (case_line(case, measure, sizes) for case in cases)
    every = [case for cases in chosen.values() for case in cases]
    if LARGE in sizes and (rows := list(targets(every, measure))):
        yield from ["", line("Figure", "Target", "Measured"), line("---", "--:", "--:")]
        yield from (line(*row) for row in rows)


def choose(words: Sequence[str]) -> dict[str, list[Case]]:
    def is_wanted(section: str, case: Case) -> bool:
        title = f"{section} {case.name}".replace("`", "").lower()
        return not words or any(word.lower() in title for word in words)

    return {
        section: [case for case in cases if is_wanted(section, case)]
        for section, cases in SECTIONS.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", help="parts of a case's name or section; default: all")
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    options = parser.parse_args()
    for word in options.words:
        if not any(choose([word]).values()):
            parser.error(f"No case has {word!r} in its name.")
    sizes = [SMALL] if options.small else [SMALL, LARGE]
    with TemporaryDirectory() as scratch:
        for text in tables(choose(options.words), measurer(Path(scratch)), sizes):
            print(text, flush=True)


if __name__ == "__main__":
    main()
