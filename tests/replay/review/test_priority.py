from concurrent.futures import ThreadPoolExecutor, wait

from relevo.review.priority import Priority


def test_background_work_waits_for_an_action_and_then_goes_on():
    priority, seen = Priority(), []

    def work():
        for item in priority.in_background("ab"):
            seen.append(item)

    with ThreadPoolExecutor(1) as pool:

        def action():
            wait([pool.submit(work)], timeout=0.1)
            seen.append("action")

        priority.urgent(action)()
    assert seen == ["action", "a", "b"]
