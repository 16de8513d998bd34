import asyncio
import ctypes
import sys

IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")

if IS_WINE:

    class WakingLoops(asyncio.DefaultEventLoopPolicy):
        """Wakes each event loop often. Wine 8 loses a call to wake now and then, and Zarr hangs."""

        def new_event_loop(self):
            loop = super().new_event_loop()

            def wake():
                loop.call_later(0.1, wake)

            wake()
            return loop

    asyncio.set_event_loop_policy(WakingLoops())
