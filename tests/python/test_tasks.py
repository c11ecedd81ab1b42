"""Scopes in asyncio, on its own event loop and on uvloop."""

from __future__ import annotations

import importlib.util
import sys
import textwrap
import unittest

import harness
import scripts
from harness import Run
from scripts import calls, launches, needs_cuda


@needs_cuda
class OnAsyncio(unittest.TestCase):
    START = ""

    def run_main(self, script: str) -> Run:
        """Inside the scope `serve`."""
        end = 'with scope("serve"):\n    asyncio.run(main())'
        result = scripts.run_on_cuda(self.START + textwrap.dedent(script) + end)
        self.assertNotRegex(result.text, "Traceback|overlap")
        return result

    def test_500_interleaved_tasks(self) -> None:
        result = self.run_main(
            """
            import random
            async def pause():
                for _ in range(random.randrange(1, 4)):
                    await asyncio.sleep(random.choice([0, 0.001]))
            @scope("decode")
            async def decode():
                await pause()
                launch(2)
            async def request(kind):
                launch()
                with scope(kind):
                    await pause()
                    with scope("prefill"):
                        await asyncio.gather(decode(), decode())
                        launch()
                    await pause()
                    launch(3)
                await pause()
                launch()
            async def main():
                await asyncio.gather(*map(request, ["chat"] * 300 + ["embed"] * 200))
            """
        )
        called, launched = {"serve": 1}, {"serve": 1000}
        for path, count in (("serve/chat", 300), ("serve/embed", 200)):
            inner = [path, f"{path}/prefill", f"{path}/prefill/decode"]
            called.update(zip(inner, (count, count, 2 * count)))
            launched.update(zip(inner, (3 * count, count, 4 * count)))
        self.assertEqual((calls(result), launches(result)), (called, launched))

    def test_each_call_is_timed_until_its_own_end(self) -> None:
        result = self.run_main(
            """
            shared = scope("request")
            async def request(seconds):
                with shared:
                    await asyncio.sleep(seconds)
            async def main():
                slow = asyncio.ensure_future(request(60))
                await asyncio.gather(*(request(0.02) for _ in range(300)))
                slow.cancel()
            """
        )
        row = result.scope("serve", "request")
        self.assertEqual(row["calls"], 301)
        self.assertGreater(row["host_ns"], 301 * 0.018e9)

    def test_threads_work_for_the_task_that_waits_for_them(self) -> None:
        result = self.run_main(
            """
            import contextvars, threading
            def model():
                launch()
                with scope("model"), scope("layer"):
                    launch()
                launch()
            async def request(kind):
                with scope(kind):
                    await asyncio.to_thread(model)
                    await asyncio.get_running_loop().run_in_executor(None, model)
                    own = threading.Thread(
                        target=contextvars.copy_context().run, args=[scope("own")(launch)]
                    )
                    own.start(), own.join()
            async def main():
                await asyncio.gather(request("chat"), request("embed"))
            """
        )
        below = {"": 4, "/model/layer": 2, "/own": 1}
        wanted = {
            f"serve/{kind}{path}": n for kind in ("chat", "embed") for path, n in below.items()
        }
        self.assertEqual(launches(result), wanted)

    def test_generators_that_are_left_unfinished(self) -> None:
        result = self.run_main(
            """
            async def tokens():
                with scope("stream"):
                    yield
            @scope("decorated")
            async def more_tokens():
                try:
                    launch()
                    yield
                finally:
                    await asyncio.sleep(0)
                    print("cleaned up")
            kept = more_tokens()
            async def main():
                async for _ in tokens():
                    break
                await asyncio.sleep(0.01)
                await kept.asend(None)
                launch(2)
            """
        )
        self.assertEqual(launches(result), {"serve/decorated": 1, "serve": 2})
        self.assertEqual(result.stdout, "cleaned up\n")

    @unittest.skipIf(sys.version_info < (3, 12), "eager tasks need Python 3.12")
    def test_an_eager_task_leaves_its_creator_in_its_own_scope(self) -> None:
        result = self.run_main(
            """
            async def main():
                asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
                with scope("creator"):
                    task = asyncio.create_task(scope("eager")(asyncio.sleep)(0))
                    launch()
                    await task
            """
        )
        self.assertEqual(launches(result), {"serve/creator": 1})


@unittest.skipUnless(importlib.util.find_spec("uvloop"), "needs python3-uvloop")
class OnUvloop(OnAsyncio):
    START = "import uvloop\nuvloop.install()\n"


@needs_cuda
class Imports(unittest.TestCase):
    TASKS = """
async def request(name):
    import gpuscope
    with gpuscope.scope(name):
        await asyncio.sleep(0)
        launch()
async def main():
    await asyncio.gather(request("first"), request("second"))
asyncio.run(main())
print(type(asyncio.__loader__).__name__, type(asyncio.__spec__.loader).__name__)
"""

    def test_before_asyncio_and_inside_a_task(self) -> None:
        for start in ("import gpuscope, sys\nassert 'asyncio' not in sys.modules\n", ""):
            result = scripts.run(f"{start}import asyncio{scripts.CUDA}{self.TASKS}")
            self.assertEqual(launches(result), {"first": 1, "second": 1})

    def test_a_loop_that_cannot_be_followed_still_imports(self) -> None:
        result = scripts.run(
            "import sys, types\nsys.modules['uvloop'] = types.ModuleType('uvloop')\nimport gpuscope"
        )
        self.assertIn("gpuscope: this uvloop is not supported", result.stderr)


class Processes(unittest.TestCase):
    def test_a_worker_that_a_task_forks_starts_with_no_scope(self) -> None:
        result = scripts.run(
            """
            import asyncio, gpuscope, multiprocessing
            @gpuscope.scope("work")
            def work(): pass
            def worker():
                work()
                asyncio.run(gpuscope.scope("own task")(asyncio.sleep)(0))
            async def main():
                with gpuscope.scope("request"):
                    child = multiprocessing.get_context("fork").Process(target=worker)
                    child.start(), child.join()
            asyncio.run(main())
            """
        )
        paths = sorted(row["path"] for report in result.reports for row in report["scopes"])
        self.assertEqual(paths, [["own task"], ["request"], ["work"]])


if __name__ == "__main__":
    harness.main()
