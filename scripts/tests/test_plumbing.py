"""Commands, digests, discovery and the work folder."""

import hashlib
import signal
import sys
import tempfile
import unittest
from pathlib import Path

from benchmark import digest, discovery, process, session
from benchmark.process import BenchError, CutOffError
from benchmark.workspace import Workspace


class PlumbingTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_a_digest_is_of_the_parts_in_name_order(self):
        for name, text in [("part-1", "3\n"), ("part-0", "1\n2\n"), (".part-0.crc", "x")]:
            (self.folder / name).write_text(text)
        expected = hashlib.sha256(b"1\n2\n3\n").hexdigest()
        self.assertEqual(digest.of_path(self.folder), expected)
        self.assertEqual(digest.of_stdout(["seq", "3"], {}), expected)

    def test_a_failed_command_is_reported_with_its_message(self):
        command = ["sh", "-c", "printf 'no %s' room >&2; exit 3"]
        for attempt in (process.run, lambda command: digest.of_stdout(command, {})):
            with self.assertRaisesRegex(BenchError, "exited with 3: no room"):
                attempt(command)

    def test_a_command_is_ended_at_its_limit(self):
        with self.assertRaises(CutOffError):
            process.run(["sleep", "600"], limit_seconds=0.01)

    def test_a_session_answers_until_it_fails_or_is_cut_off(self):
        script = "read a b; echo $b; read a; echo 'no room' >&2"
        with session.started("echo", ["sh", "-c", script]) as running:
            self.assertEqual(running.timed("first", "1.5").seconds, 1.5)
            with self.assertRaisesRegex(BenchError, "echo failed: no room"):
                running.ask("second")
        with session.started("mute", ["sleep", "600"]) as running:
            with self.assertRaises(CutOffError):
                running.ask("anything", limit_seconds=0.01)
            self.assertEqual(running.child.returncode, -signal.SIGKILL)

    def test_peak_memory_is_that_of_one_command(self):
        large = process.run([sys.executable, "-c", "b'x' * 100_000_000"])
        self.assertGreater(large.peak_bytes, 100_000_000)
        self.assertLess(process.run(["true"]).peak_bytes, 100_000_000)

    def test_an_interruption_waits_for_an_uninterrupted_block(self):
        finished = False
        with self.assertRaises(KeyboardInterrupt), process.uninterrupted():
            signal.raise_signal(signal.SIGINT)
            finished = True
        self.assertTrue(finished)

    def test_every_peer_that_a_case_needs_can_do_its_task(self):
        cases = discovery.all_cases()
        self.assertTrue(cases)
        for case in cases:
            able = [peer for peer in discovery.all_peers() if isinstance(case.task, peer.task_type)]
            needed = {*case.goal.rivals(able), case.task.reference_peer} - {None}
            self.assertLessEqual(needed, {peer.name for peer in able}, case.name)

    def test_globs_choose_cases_and_unknown_names_are_refused(self):
        chosen = discovery.select_cases(discovery.all_cases(), ["ints-r?", "ints-r1"])
        self.assertEqual([case.name for case in chosen], ["ints-r1", "ints-r3"])
        with self.assertRaisesRegex(BenchError, "no case matches 'typo'"):
            discovery.select_cases(discovery.all_cases(), ["ints-*", "typo"])
        with self.assertRaisesRegex(BenchError, "no peer is named 'typo'"):
            discovery.select_peers(discovery.all_peers(), "polars,typo")

    def test_a_work_folder_in_other_use_is_refused(self):
        workspace = Workspace(self.folder / "work", scale=1)
        with (
            workspace.claimed(),
            self.assertRaisesRegex(BenchError, "another run"),
            workspace.claimed(),
        ):
            pass
        with (
            self.assertRaisesRegex(BenchError, "holds other files"),
            Workspace(self.folder, scale=1).claimed(),
        ):
            pass
