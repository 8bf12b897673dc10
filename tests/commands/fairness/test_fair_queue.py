from commands.fairness.fair_queue import FairQueue


def queue_of(items):
    """Each item's first letter is its tenant."""
    queue = FairQueue()
    for item in items.split():
        queue.put(item[0], item)
    return queue


def rest(queue):
    return " ".join(queue.take_up_to(100))


def test_tenants_are_served_round_robin_and_each_in_its_own_order():
    queue = queue_of("a1 a2 a3 b1 c1 c2")
    assert queue.take_up_to(2) == ["a1", "b1"]
    assert (len(queue), queue.count("a"), queue.next_tenant()) == (4, 2, "c")
    assert rest(queue) == "c1 a2 c2 a3"
    assert (len(queue), queue.take()) == (0, None)


def test_an_item_that_is_put_twice_keeps_its_first_place():
    queue = queue_of("a1 a2 a1")
    assert (len(queue), rest(queue)) == (2, "a1 a2")


def test_an_item_can_be_put_first_or_removed():
    queue = queue_of("a1 b2 b3 c1")
    queue.put_first("b", "b1")
    queue.remove("b", "b2")
    queue.remove("c", "c1")
    assert (len(queue), rest(queue)) == (3, "b1 a1 b3")


def test_a_bounded_search_for_an_eligible_tenant_resumes_where_it_stopped():
    queue = queue_of("a1 b1 c1")
    assert queue.take("c".__eq__, max_tenants=2) is None
    assert queue.take("c".__eq__, max_tenants=1) == "c1"
    assert queue.take("c".__eq__) is None
    assert rest(queue) == "a1 b1"


def test_a_candidate_that_is_not_accepted_is_offered_once_and_keeps_its_place():
    queue, offered = queue_of("a1 a2 a3 b1 b2 c1"), []
    for tenant, item in queue.candidates():
        offered.append(item)
        if item not in ("b1", "a3"):
            queue.accept(tenant, item)
    assert offered == ["a1", "b1", "c1", "a2", "a3"]
    assert rest(queue) == "b1 a3 b2"
