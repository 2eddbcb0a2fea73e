import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import PATIENCE, STUBBORN, Tree

import sbx
from sbx import Answer, aio

TWO_FILES = "echo >>runs; touch ../outside/a; touch ../outside/b"


def asking(approver=None, **keys):
    return sbx.Manager(sbx.Policy(ask=True, **keys), approver=approver)


def complete(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


def as_coroutine(approver):
    async def approve(request):
        await asyncio.sleep(0)
        return approver(request)

    return approve


def run_blocking(manager, script, **options):
    return sbx.run(script, shell=True, policy=manager, stderr=sbx.PIPE, **options)


def run_async(manager, script, **options):
    return complete(aio.run(script, shell=True, policy=manager, stderr=sbx.PIPE, **options))


def run_live(manager, script):
    with sbx.Sandbox(manager) as box:
        return box.run(script, shell=True, stderr=sbx.PIPE)


def run_live_async(manager, script):
    async def main():
        async with aio.Sandbox(manager) as box:
            return await box.run(script, shell=True, stderr=sbx.PIPE)

    return complete(main())


def made(outside):
    return "".join(sorted(path.name for path in outside.iterdir()))


@pytest.mark.parametrize("run", [run_blocking, run_async, run_live, run_live_async])
@pytest.mark.parametrize("wrap", [lambda approver: approver, as_coroutine])
def test_each_form_asks_while_the_call_waits(run, wrap, outside):
    asked = []

    def approve(request):
        asked.append((request.waiting.target, request.grants, request.denied))
        return Answer.ONCE if len(asked) == 1 else Answer.NO

    assert run(asking(wrap(approve)), TWO_FILES).denied
    assert asked == [(str(outside / name), (f"write={outside}/",), None) for name in "ab"]
    assert (made(outside), Path("runs").read_text()) == ("a", "\n")


@pytest.mark.parametrize("reply", [True, False, Answer.ALWAYS, sbx.Grant("write=../outside")])
def test_one_answer_can_cover_both_calls(reply, outside):
    asked = []
    run_blocking(asking(lambda request: asked.append(request) or reply), TWO_FILES, escalate=True)
    assert (len(asked), Path("runs").read_text()) == (1, "\n")
    assert made(outside) == ("ab" if reply else "")


@pytest.mark.parametrize("run", [run_blocking, run_async])
def test_without_an_approver_nothing_waits(run, outside):
    assert run(asking(), TWO_FILES).denied and not made(outside)


@pytest.mark.parametrize("run", [run_blocking, run_async])
@pytest.mark.parametrize(
    ("approver", "cause"),
    [
        (lambda _: 1 / 0, ZeroDivisionError),
        (as_coroutine(lambda _: "no"), TypeError),
        (lambda _: sbx.Grant("writ=/"), sbx.PolicyError),
    ],
)
def test_a_failure_is_a_no_and_reaches_the_caller(run, approver, cause, outside):
    with pytest.raises(sbx.RefusedError) as caught:
        run(asking(approver), TWO_FILES)
    assert isinstance(caught.value.__cause__, cause) and not made(outside)
    assert pickle.loads(pickle.dumps(caught.value)).result.denied


def test_a_process_is_answered_by_its_caller(outside):
    manager = asking()
    assert manager.transform(["true"]).asks and not sbx.Manager().transform(["true"]).asks
    with sbx.Popen(TWO_FILES, shell=True, policy=manager, stderr=sbx.PIPE) as process:
        questions = (event for event in process.events() if isinstance(event, sbx.Question))
        first = next(questions)
        assert first.denial.target == str(outside / "a") and not made(outside)
        process.answer(first, Answer.ONCE)
        with pytest.raises(sbx.Error, match="no question"):
            process.answer(first.id, Answer.ALWAYS)
        with pytest.raises(TypeError):
            process.answer(next(questions), "no")
        assert process.wait(PATIENCE) != 0
    assert made(outside) == "a"


def test_advice_comes_with_a_grant_that_gives_more(outside):
    asked = []
    manager = asking(lambda request: asked.append(request.waiting) is not None)
    (denial,) = run_blocking(manager, "touch .mcp.json").denials
    assert asked[0].advice and denial.advice == manager.check("write", ".mcp.json").advice
    assert manager.check("write", outside / "a").advice is None


def test_a_pending_question_stalls_no_other_thread(outside):
    both = threading.Barrier(2, timeout=PATIENCE)
    manager = asking(lambda _: both.wait() >= 0)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: run_blocking(manager, f"touch ../outside/{name}"), "ab"))
    assert made(outside) == "ab"


@pytest.mark.parametrize("beforehand", [False, True])
@pytest.mark.parametrize("is_coroutine", [False, True])
def test_a_pending_question_stalls_no_other_task(is_coroutine, beforehand, outside):
    threads, tasks = threading.Barrier(3, timeout=PATIENCE), asyncio.Barrier(3)

    async def approve(_):
        return await tasks.wait() >= 0

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        manager = asking(approve if is_coroutine else lambda _: threads.wait() >= 0)
        grants = [f"write={outside}"] if beforehand else []
        await asyncio.gather(
            *(aio.run(["touch", outside / name], policy=manager, grants=grants) for name in "abc")
        )

    complete(main())
    assert made(outside) == "abc"


class Pondering:
    def __init__(self):
        self.asked, self.cancelled = asyncio.Event(), asyncio.Event()

    async def __call__(self, _):
        self.asked.set()
        try:
            await asyncio.Future()
        finally:
            self.cancelled.set()


def test_a_cancelled_task_ends_its_command_and_the_approver(outside):
    async def main(tree):
        approver = Pondering()
        script = f"touch ../outside/a & {STUBBORN}"
        task = asyncio.create_task(aio.run(script, shell=True, policy=asking(approver)))
        await approver.asked.wait()
        await asyncio.to_thread(tree.wait_until_up)
        task.cancel()
        await asyncio.wait([task])
        tree.assert_ended()
        await approver.cancelled.wait()

    with Tree() as tree:
        complete(main(tree))
    assert not made(outside)


def test_a_run_does_not_outwait_its_command(outside):
    manager = asking(Pondering(), limits={"ask_timeout": "100ms"})
    assert run_async(manager, TWO_FILES).denied and not made(outside)
