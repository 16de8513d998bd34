import asyncio
import ctypes
import sys

IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
if IS_WINE:  # Zarr's event loop, of Windows's usual kind, now and then sleeps there for good
    asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())
