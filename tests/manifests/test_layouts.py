"""When a locked layout stands, and when it is chosen again."""

from inferform.lockfile import Lock
from inferform.plan.stack import plan_stack
from inferform.spec.stack import Stack


def engine(nodes, locked=None, **arguments):
    service = {
        "model": "meta-llama/Llama-3.3-70B-Instruct",
        "pool": "a",
        "engine": {"max_model_len": 4096, **arguments},
    }
    stack = {"pools": {"a": {"gpu": "H100", "gpusPerNode": 1, "maxNodes": nodes}}, "services": {"chat": service}}
    lock = locked and Lock(layouts={"services.chat": locked})
    return plan_stack(Stack.model_validate(stack), lock).services["chat"].engine


def test_a_locked_layout_outlasts_a_better_choice_and_a_larger_pool():
    kept = engine(4).layout_to_lock.model_copy(update={"pipeline": 4})
    assert engine(4).pipeline < 4
    assert (engine(4, kept).pipeline, engine(9, kept).pipeline) == (4, 4)


def test_it_is_chosen_again_when_its_inputs_change_or_the_pool_cannot_hold_it():
    kept = engine(4).layout_to_lock.model_copy(update={"pipeline": 4})
    assert engine(4, kept, max_num_seqs=8).pipeline < 4
    assert engine(3, kept).pipeline < 4


def test_more_nodes_cure_one_that_did_not_fit():
    cramped = engine(1)
    assert not cramped.estimate.fits
    assert engine(1, cramped.layout_to_lock).layout_to_lock == cramped.layout_to_lock
    assert engine(4, cramped.layout_to_lock).estimate.fits
