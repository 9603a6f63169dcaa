"""Whoever waits for a Job sees each of its phases once, however briefly it lasted."""

from inferform.manifests.objects import merge
from inferform.runtime.job_watch import JobWatch
from inferform.runtime.labels import WORKLOAD
from inferform.runtime.own_job import OwnJob


class Jobs(dict):
    """The Jobs of a namespace, in memory, so that a test decides what happens between two looks."""

    def start(self, name):
        self[name] = {"metadata": {"name": name, "creationTimestamp": str(len(self))}, "status": {"ready": 1}}
        return OwnJob(self, name)

    def end(self, name):
        self[name]["status"] = {"conditions": [{"type": "Complete", "status": "True"}]}

    def find(self, *_):
        return list(self.values())

    def patch(self, _, name, change):
        self[name] = merge(self[name], change)
        return self[name]

    def watch(self):
        return JobWatch(self, {WORKLOAD: "chat"}, 60)


def say(job, *phases):
    for phase in phases:
        job.say(phase)


def test_phases_between_two_looks_and_before_the_end_are_shown():
    jobs = Jobs()
    job, watch = jobs.start("rollback"), jobs.watch()
    assert watch.poll() == ([], None)
    say(job, "serving old", "draining new", "draining new")
    assert watch.poll() == (["serving old", "draining new"], None)
    say(job, "gave up draining new")
    jobs.end("rollback")
    assert [watch.poll()[0], watch.poll()[0]] == [["gave up draining new"], []]


def test_a_long_job_and_its_second_pod_keep_the_note_small_and_lose_nothing():
    jobs = Jobs()
    job, watch, shown = jobs.start("probe"), jobs.watch(), []
    wanted = [f"{number} of 300 rows" for number in range(300)]
    for number, phase in enumerate(wanted):
        job = OwnJob(jobs, "probe") if number == 100 else job
        shown += watch.poll()[0] if number % 15 == 0 else []
        job.say(phase)
    assert shown + watch.poll()[0] == wanted
    assert len(str(jobs)) < 1000


def test_the_history_of_earlier_jobs_is_not_replayed():
    jobs = Jobs()
    say(jobs.start("finished"), "loading", "passed")
    jobs.end("finished")
    say(jobs.start("orphan"), "pulling", "loading")
    watch = jobs.watch()
    assert watch.poll()[0] == ["loading"]
    say(jobs.start("next"), "probing", "passed")
    assert watch.poll()[0] == ["probing", "passed"]
