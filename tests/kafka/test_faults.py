from tests.kafka.soak import Soak


def test_outputs_equal_a_replay_through_each_kind_of_fault(broker, make_rig):
    faults = ["kill", "freeze", "join_and_leave", "kill_broker", "kill"]
    Soak(broker, make_rig, "search", seed=1).run(faults)
