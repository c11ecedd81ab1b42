"""The package's functions, on one thread and on several."""

from __future__ import annotations

import unittest

import harness
import scripts
from scripts import calls, launches, needs_cuda, run, run_on_cuda


class Blocks(unittest.TestCase):
    @needs_cuda
    def test_launches_belong_to_the_innermost(self) -> None:
        result = run_on_cuda(
            """
            for _ in range(3):
                with scope("step"):
                    launch()
                    try:
                        with scope("forward"):
                            gpuscope.declare_work(bytes=100, flops=2.5)
                            launch(2)
                            raise KeyError
                    except KeyError:
                        print("raised")
            launch(4)
            """
        )
        self.assertEqual(calls(result), {"step": 3, "step/forward": 3})
        self.assertEqual(launches(result), {"step": 3, "step/forward": 6, "": 4})
        forward = result.scope("step", "forward")
        self.assertEqual((forward["declared_bytes"], forward["declared_flops"]), (300, 7.5))

    def test_whatever_passes_when_off_passes_when_on(self) -> None:
        result = run(
            r"""
            import gpuscope
            class Mute:
                def __str__(self): raise OSError
            for name in ("é 名", b"bytes", None, "a\0b", "\udc80", "two\nlines", Mute(), []):
                with gpuscope.scope(name):
                    gpuscope.declare_work(10**400, "many")
            """
        )
        names = {"é 名", "bytes", "None", "a\\x00b", "\\udc80", "two\nlines", "Mute", "list"}
        self.assertEqual(set(calls(result)), names)

    @needs_cuda
    def test_a_generator_may_close_its_scope_inside_another(self) -> None:
        result = run_on_cuda(
            """
            def batches():
                with scope("load"):
                    yield
            pending = batches()
            next(pending)
            with scope("step"):
                next(pending, None)
                launch()
            launch(2)
            """
        )
        (inside,) = (path for path in calls(result) if path.endswith("step"))
        self.assertEqual(launches(result), {inside: 1, "": 2})

    @needs_cuda
    def test_one_object_open_in_several_threads_and_twice_in_each(self) -> None:
        result = run_on_cuda(
            """
            import threading
            shared, all_inside = scope("work"), threading.Barrier(4)
            def work():
                with shared:
                    with shared:
                        all_inside.wait()
                    launch()
                    all_inside.wait()
                with scope("after"):
                    launch()
            threads = [threading.Thread(target=work) for _ in range(4)]
            [each.start() for each in threads], [each.join() for each in threads]
            """
        )
        self.assertEqual(calls(result), {"work": 4, "work/work": 4, "after": 4})
        self.assertEqual(launches(result), {"work": 4, "after": 4})


class Decorators(unittest.TestCase):
    def test_what_is_decorated_behaves_the_same(self) -> None:
        result = run(
            """
            import functools, inspect, pickle
            from gpuscope import scope
            @scope("recursive")
            def factorial(n: int = 3) -> int:
                "Its text."
                return n and n * factorial(n - 1) or 1
            @scope("cached")
            @functools.lru_cache
            def square(n): return n * n
            class Model:
                @scope("static")
                @staticmethod
                def make(): return Model()
                @scope("method")
                @functools.lru_cache
                def size(self): return 7
                @scope("property")
                @property
                def name(self): return "model"
            print(factorial(1), factorial.__name__, factorial.__doc__, inspect.signature(factorial))
            print(square(2), square(2), square.cache_info(), Model().make().size(), Model().name)
            print([pickle.loads(pickle.dumps(each)) is each for each in (factorial, square)])
            """
        )
        once = dict.fromkeys(
            ["recursive", "recursive/recursive", "static", "method", "property"], 1
        )
        self.assertEqual(calls(result), {**once, "cached": 2})

    @needs_cuda
    def test_a_generator_holds_none_of_its_consumers_launches(self) -> None:
        result = run_on_cuda(
            """
            import inspect
            @scope("load")
            def batches():
                try:
                    launch()
                    print("sent", (yield 1))
                    yield 2
                except KeyError:
                    return "ended"
                finally:
                    print("cleaned up")
            each = batches()
            print(inspect.isgeneratorfunction(batches), next(each), launch(5), each.send("x"))
            try:
                each.throw(KeyError())
            except StopIteration as end:
                print(end.value)
            each = batches()
            next(each), each.close()
            """
        )
        self.assertEqual((calls(result), launches(result)), ({"load": 5}, {"load": 2, "": 5}))

    def test_a_missing_name_and_a_class_are_pointed_out(self) -> None:
        result = run(
            """
            import gpuscope
            @gpuscope.scope("model")
            class Model: pass
            @gpuscope.scope
            def step(batch): pass
            try:
                step(Model())
            except TypeError as error:
                print(error, type(Model))
            """
        )
        self.assertIn("the decorator needs a name", result.stdout)
        self.assertIn("the scope 'model' is left out", result.stderr)


class Control(unittest.TestCase):
    SCRIPT = """
        import gpuscope
        def enter(name):
            with gpuscope.scope(name): pass
        enter("warm-up"), gpuscope.reset(), enter("kept")
        gpuscope.pause(), enter("paused"), gpuscope.resume(), enter("kept")
        report = gpuscope.snapshot()
        print(gpuscope.enabled(), report and [(r["path"], r["calls"]) for r in report["scopes"]])
        gpuscope.finish(), enter("late")
        print(gpuscope.enabled())
        """

    def test_on(self) -> None:
        result = harness.run(scripts.command(self.SCRIPT), scripts.variables())
        self.assertEqual(result.stdout, "True [(['kept'], 2)]\nFalse\n")
        self.assertEqual(calls(result), {"kept": 2})

    def test_off_loads_and_sets_nothing(self) -> None:
        script = f"""
        import os, sys
        before = dict(os.environ), list(sys.meta_path)
        {self.SCRIPT}
        assert before == (dict(os.environ), sys.meta_path) and "ctypes" not in sys.modules
        assert "libgpuscope" not in open("/proc/self/maps").read()
        """
        for value in (None, "", " Off ", '"0"'):
            result = harness.run(scripts.command(script), scripts.variables({"GPUSCOPE": value}))
            self.assertEqual((result.stdout, result.stderr), ("False None\nFalse\n", ""))


if __name__ == "__main__":
    harness.main()
