"""Whole runs of scripted contenders: turns, cut-offs, agreement and verdicts."""

import itertools
import tempfile
import unittest
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from benchmark import report
from benchmark.goals import Faster, FasterThanEach, LessMemory, MemoryUnder, ShareAtLeast
from benchmark.model import Case, Contender, Peer, Sample, Task
from benchmark.process import BenchError, CutOffError
from benchmark.schedule import Schedule
from benchmark.workspace import Input, Program, Workspace

SOURCE = Input("source", Program("make_lines.py"))


@dataclass(frozen=True)
class Errand(Task):
    variant: int = 0

    reference_peer = "quick"

    @property
    def inputs(self):
        return (SOURCE,)


class ScheduleTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.workspace = Workspace(Path(folder.name), scale=1)
        self.input = self.workspace.input_folder(SOURCE) / SOURCE.name
        self.input.parent.mkdir(parents=True)
        self.input.touch()
        self.turns = []
        self.running = set()
        sync = mock.patch("os.sync")
        sync.start()
        self.addCleanup(sync.stop)

    def scripted(self, name, seconds, digests=("right",), **sample):
        times, outputs = itertools.cycle(seconds), itertools.cycle(digests)

        def run(limit_seconds):
            self.assertTrue(self.input.exists())
            self.turns.append(name)
            taken = next(times)
            if isinstance(taken, BaseException):
                raise taken
            if taken > limit_seconds:
                raise CutOffError("too slow")
            return Sample(taken, **{"peak_bytes": 100, **sample})

        @contextmanager
        def start(workspace, task):
            self.running.add(name)
            try:
                yield Contender(run, lambda: next(outputs), lambda: None)
            finally:
                self.running.remove(name)

        return start

    def peer(self, name, *seconds, **script):
        return Peer(name, Errand, self.scripted(name, seconds, **script))

    def slow_peer(self, name, *seconds, **script):
        return replace(self.peer(name, *seconds, **script), slow=True)

    def case(self, name, goal, *seconds, variant=0, **script):
        return Case(name, name, Errand(variant), self.scripted(name, seconds, **script), goal)

    def outcomes(self, cases, peers, peer_names=None, keep_inputs=True, let_finish=False):
        schedule = Schedule(self.workspace, peers, peer_names, 3, keep_inputs, let_finish)
        return list(schedule.outcomes(cases))

    def test_cases_share_a_peer_and_take_turns_after_a_warm_up(self):
        cases = [self.case("a", Faster(2), 9, 1, 5, 2), self.case("b", Faster(2), 3)]
        a, b = self.outcomes(cases, [self.peer("quick", 4)])
        self.assertEqual(self.turns, ["quick", "a", "b"] * 4)
        self.assertEqual((a.ours.seconds, a.verdict.value, a.verdict.met), (2, 2, True))
        self.assertIs(b.verdict.met, False)
        self.assertIn("| 2.00x | ≥ 2x the fastest peer | met |", report.markdown([a, b], 1))

    def test_a_slow_peer_runs_once_and_a_very_slow_one_is_cut_off(self):
        peers = [self.peer("quick", 4), self.peer("slow", 9), self.peer("slowest", 70)]
        [outcome] = self.outcomes([self.case("a", Faster(2), 1)], peers)
        self.assertEqual([len(peer.samples) for peer in outcome.peers], [3, 1, 0])
        self.assertEqual((outcome.verdict.peer.name, outcome.verdict.met), ("quick", True))
        self.assertIn("cut off at 12.0 s", report.markdown([outcome], 1))

    def test_a_second_run_tells_an_unlucky_peer_from_a_slower_one(self):
        peers = [self.peer("quick", 4), self.peer("unlucky", 7, 3, 3, 3), self.peer("slower", 7)]
        [outcome] = self.outcomes([self.case("a", Faster(2), 1)], peers)
        self.assertEqual((self.turns.count("unlucky"), self.turns.count("slower")), (4, 2))
        self.assertEqual((outcome.verdict.peer.name, outcome.verdict.value), ("unlucky", 3))

    def test_the_peer_that_a_goal_names_is_never_cut_off(self):
        cases = [self.case("a", Faster(2), 1), self.case("b", Faster(2, than=("slow",)), 1)]
        a, b = self.outcomes(cases, [self.peer("quick", 4), self.peer("slow", 70)])
        self.assertEqual((a.verdict.value, b.verdict.value), (4, 70))
        self.assertEqual(self.turns.count("slow"), 3)

    def test_peers_that_take_minutes_run_last_and_only_until_their_target_is_proved(self):
        goal = FasterThanEach((Faster(10, than=("x",)), Faster(5, than=("y",))))
        cases, peers = (
            [self.case("a", goal, 4)],
            [self.slow_peer("x", 400), self.slow_peer("y", 80)],
        )
        [outcome] = self.outcomes(cases, peers)
        self.assertEqual(self.turns, ["a"] * 4 + ["x", "y"])
        self.assertEqual(outcome.verdict.text, "at least 11.00x x; at least 5.50x y")
        self.assertIs(outcome.verdict.met, True)
        [outcome] = self.outcomes(cases, peers, let_finish=True)
        self.assertEqual(outcome.verdict.text, "100.00x x; 20.00x y")
        [outcome] = self.outcomes(cases, peers, peer_names={"x"})
        self.assertIsNone(outcome.verdict.met)

    def test_a_slow_peer_that_finishes_in_time_is_checked_and_misses_the_target(self):
        cases = [self.case("a", Faster(2), 10)]
        [outcome] = self.outcomes(cases, [self.slow_peer("x", 400), self.slow_peer("y", 15)])
        self.assertEqual((outcome.verdict.value, outcome.verdict.met), (1.5, False))
        [outcome] = self.outcomes(cases, [self.slow_peer("y", 15, digests=("wrong",))])
        self.assertEqual([result.name for result in outcome.failures], ["y"])

    def test_memory_is_compared_with_the_peers(self):
        cases = [
            self.case("small", LessMemory(10), 1, peak_bytes=100),
            self.case("large", LessMemory(10), 1, peak_bytes=101),
        ]
        outcomes = self.outcomes(cases, [self.peer("quick", 4, peak_bytes=1000)])
        self.assertEqual([each.verdict.met for each in outcomes], [True, False])

    def test_a_win_is_not_judged_while_a_rival_is_left_out(self):
        cases = [self.case("win", Faster(2), 1), self.case("loss", Faster(2), 8)]
        peers = [self.peer("quick", 4), self.peer("slow", 9)]
        win, loss = self.outcomes(cases, peers, peer_names={"slow"})
        self.assertEqual((win.verdict.met, loss.verdict.met), (None, False))

    def test_rates_are_compared_by_amount(self):
        case = self.case("a", Faster(3), 2, amount=800)
        [outcome] = self.outcomes([case], [self.peer("quick", 2, amount=200)])
        self.assertAlmostEqual(outcome.verdict.value, 4)

    def test_one_wrong_output_fails_its_case_alone(self):
        wrong = self.case("a", Faster(2), 1, digests=("right", "right", "wrong"))
        a, b = self.outcomes([wrong, self.case("b", Faster(2), 1)], [self.peer("quick", 4)])
        self.assertEqual(a.ours.error, "its output differs from that of quick")
        self.assertIsNone(a.verdict.met)
        self.assertEqual((b.failures, b.ours.checked_against), ([], "quick"))

    def test_a_failed_peer_fails_the_case(self):
        peers = [self.peer("quick", 4), self.peer("broken", BenchError("no disk"))]
        [outcome] = self.outcomes([self.case("a", Faster(2), 1)], peers)
        self.assertEqual([result.error for result in outcome.failures], ["no disk"])
        self.assertIsNone(outcome.verdict.met)

    def test_a_limit_case_runs_once_and_is_checked_by_the_reference_peer(self):
        counters = {"local": 94, "all": 100}
        cases = [
            self.case("under", MemoryUnder(101), 1),
            self.case("at", MemoryUnder(100), 1),
            self.case("share", ShareAtLeast(0.95, "local", "all"), 1, counters=counters),
            self.case("uncounted", ShareAtLeast(0.95, "local", "all"), 1),
        ]
        outcomes = self.outcomes(cases, [self.peer("quick", 4), self.peer("slow", 9)])
        self.assertEqual(self.turns, ["quick", "under", "at", "share", "uncounted"])
        self.assertEqual([each.verdict.met for each in outcomes], [True, False, False, False])
        self.assertEqual(outcomes[0].ours.checked_against, "quick")

    def test_a_kept_input_keeps_the_peers_answer_but_never_ours(self):
        peers = [self.peer("quick", 4)]
        wrong = self.case("a", Faster(2), 1, digests=("wrong",))
        [unchecked] = self.outcomes([wrong], peers, peer_names=set())
        self.assertEqual((unchecked.ours.error, unchecked.ours.checked_against), (None, None))
        [right] = self.outcomes([self.case("a", Faster(2), 1)], peers)
        self.assertEqual(right.failures, [])
        [checked] = self.outcomes([wrong], peers, peer_names=set())
        self.assertIn("differs", checked.ours.error)

    def test_an_input_lasts_until_its_last_task_is_done(self):
        cases = [self.case("a", Faster(2), 1), self.case("b", Faster(2), 1, variant=1)]
        self.outcomes(cases, [self.peer("quick", 4)], keep_inputs=False)
        self.assertEqual(self.turns[-1], "b")
        self.assertFalse(self.input.exists())

    def test_an_interruption_stops_every_contender_and_removes_the_input(self):
        cases = [self.case("a", Faster(2), 1), self.case("b", Faster(2), 1, KeyboardInterrupt())]
        with self.assertRaises(KeyboardInterrupt):
            self.outcomes(cases, [self.peer("quick", 4)], keep_inputs=False)
        self.assertEqual(self.running, set())
        self.assertFalse(self.input.exists())
