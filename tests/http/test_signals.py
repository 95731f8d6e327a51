import threading

from zenbat_app.http.server import _Supervisor


def test_a_signal_that_interrupts_the_handler_of_another_does_not_deadlock():
    server = _Supervisor("zenbat")
    handler = threading.Thread(target=server.signal_handler_interrupt, daemon=True)
    # The first handler holds this lock while it sets the event.
    with server.main_loop_interrupt._cond:
        handler.start()
        handler.join(10)
        assert not handler.is_alive()
    assert server.main_loop_interrupt.wait(10)
    assert server.interrupt_signal
