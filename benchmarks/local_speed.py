"""PiCSAR on the `hf` backend, side by side with another way to get the same answer.

    python benchmarks/local_speed.py PROBLEMS.jsonl --against generate --k 16

Against:
  generate    transformers' generate(num_return_sequences=k), then one scoring pass per eligible chain
  unpruned    this engine with prune=false
  server      an OpenAI-compatible server at --url that samples all k chains of all problems, and scores nothing
  decoding    sampling alone, nothing pruned, against generate and transformers' continuous batching

Each repeat takes new problems, and every side gets the same ones, the same model in float32, k and token limit.
Loading and a warm-up are not timed. --shots puts the file's last problems, solved, before each question.
"""

import argparse
import json
import multiprocessing
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, ContinuousBatchingConfig, GenerationConfig

from orchestrator import Orchestrator, prompts
from orchestrator.answers import read_answer
from orchestrator.backends import OpenAI
from orchestrator.strategies import SelfConsistency


@cache
def stock(name):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return AutoTokenizer.from_pretrained(name), model.to(torch.accelerator.current_accelerator(True) or "cpu").eval()


def chat_ids(tokenizer, prompt):
    turns = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)


def stock_sampling(settings, tokenizer, **more):
    ends = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.eos_token_id}
    sampling = {"temperature": settings.sampling.temperature, "max_new_tokens": settings.sampling.max_tokens}
    return GenerationConfig(do_sample=True, top_k=0, top_p=1.0, **sampling, **ends, **more)


@torch.inference_mode()
def by_generate(settings, questions, score):
    tokenizer, model = stock(settings.model)
    end, tokens = tokenizer.eos_token_id, 0
    for question in questions:
        prompt = torch.tensor(
            [chat_ids(tokenizer, f"{question}\n\n{settings.answer.instruction}")], device=model.device
        )
        wanted = {"num_return_sequences": settings.k, "output_logits": True, "return_dict_in_generate": True}
        output = model.generate(prompt, stock_sampling(settings, tokenizer, **wanted))
        terms = model.compute_transition_scores(output.sequences, output.logits, normalize_logits=True)
        totals = {}
        for row, chain in enumerate(output.sequences[:, prompt.shape[1] :].tolist()):
            length = chain.index(end) + 1 if end in chain else len(chain)
            tokens += length
            text = tokenizer.decode(chain[: length - 1])
            if score and end in chain and (answer := read_answer(settings.answer, text)):
                context = chat_ids(
                    tokenizer, prompts.fill(prompts.ANSWER_CONFIDENCE, question=question, reasoning=text)
                )
                reply = [*tokenizer.encode(answer.span), end]
                ids = torch.tensor([context + reply[:-1]], device=model.device)
                logprobs = model(ids, logits_to_keep=len(reply), use_cache=False).logits[0].log_softmax(-1)
                totals[row] = float(terms[row, :length].sum() + logprobs[range(len(reply)), reply].sum())
    return {"tokens": tokens, "calls": len(totals)}


def by_continuous_batching(settings, questions):
    tokenizer, model = stock(settings.model)
    inputs = [
        chat_ids(tokenizer, f"{question}\n\n{settings.answer.instruction}") for question in questions
    ] * settings.k
    batching = ContinuousBatchingConfig(num_blocks=3 * len(inputs), max_batch_tokens=512, return_logprobs=True)
    outputs = model.generate_batch(inputs, stock_sampling(settings, tokenizer), batching, progress_bar=False)
    return {"tokens": sum(len(output.generated_tokens) for output in outputs.values())}


def by_orchestrator(orchestrator, questions):
    results = orchestrator.solve_many(questions)
    if errors := [result.error for result in results if result.error]:
        raise SystemExit(errors[0])
    return {
        "tokens": sum(result.usage.generated_tokens for result in results),
        "calls": sum(result.usage.evaluator_calls for result in results),
        "winners": [result.selected for result in results],
    }


def sides(args, ours):
    """Each side as a function of settings and questions, ours first."""

    def through(orchestrator, **changes):
        return lambda s, qs: by_orchestrator(orchestrator.replace(k=s.k, sampling=s.sampling, **changes), qs)

    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def apart(work, **options):
        """In one process, each side's torch threads would slow the other's."""

        def run(s, questions):
            settings = SimpleNamespace(model=args.model, k=s.k, sampling=s.sampling, answer=s.answer)
            return process.submit(work, settings, questions, **options).result()

        return run

    sampling_only = {"strategy": SelfConsistency(), "prune": False}
    if args.against == "decoding":
        return {
            "ours": through(ours, **sampling_only),
            "generate": apart(by_generate, score=False),
            "continuous batching": apart(by_continuous_batching),
        }
    if args.against == "server":
        served = Orchestrator(OpenAI(args.model, args.url, concurrency=256, omit=("seed",)))  # a seed slows vLLM
        return {"ours": through(ours), "server": through(served, **sampling_only)}
    if args.against == "unpruned":
        return {"ours": through(ours), "unpruned": through(ours, prune=False)}
    return {"ours": through(ours), "generate": apart(by_generate, score=True)}


def main(args):
    lines = Path(args.problems_file).read_text().splitlines()[args.skip :]
    rows = [json.loads(line) for line in lines]
    examples = "".join(f"{row['question']}\n{row['answer']}\n\n" for row in rows[len(rows) - args.shots :])
    questions = [examples + row["question"] for row in rows]
    ours = Orchestrator(f"hf:{args.model}", strategy="picsar", k=args.k, sampling={"max_tokens": args.max_tokens})
    contenders, ratios = sides(args, ours), {}
    for run in contenders.values():
        run(ours.replace(k=2, sampling={"max_tokens": 4}).settings, ["Warm up."])
    for repeat in range(args.repeats):
        costs = {}
        for name, run in contenders.items():
            began = time.perf_counter()
            counts = run(ours.settings, questions[repeat * args.problems :][: args.problems])
            seconds = time.perf_counter() - began
            costs[name] = seconds / counts["tokens"] if args.against == "decoding" else seconds
            print(f"{name:20} {seconds:7.1f} s {counts['tokens'] / seconds:6.0f} tokens/s {counts}", flush=True)
        for name in list(costs)[1:]:
            ratios.setdefault(name, []).append(costs[name] / costs["ours"])
    for name, values in ratios.items():
        print(f"ours against {name}: {statistics.median(values):.2f}x ({min(values):.2f} to {max(values):.2f})")
    print(f"peak memory of this process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("problems_file")
    parser.add_argument("--against", choices=["generate", "unpruned", "server", "decoding"], required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--url")
    for name, default in {"k": 16, "problems": 1, "repeats": 3, "max-tokens": 512, "skip": 0, "shots": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    main(parser.parse_args())
