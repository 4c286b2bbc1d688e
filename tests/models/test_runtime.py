from concurrent.futures import ThreadPoolExecutor

from petvol.models import runtime


def test_threads_share_one_session_that_runs_on_one_thread():
    runtime._load.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        (session,) = set(pool.map(runtime.shipped_session, ["localiser"] * 4))
    assert session.get_session_options().intra_op_num_threads == 1
