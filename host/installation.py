"""The host's distribution holds the SDK's files, and so does the distribution descheduler-sdk.

pip lets either one overwrite or remove those files, so the host checks them before it loads.
"""

from pathlib import Path

_REPAIR = (
    "The host includes the SDK. Run `pip uninstall descheduler-sdk descheduler-host`, "
    "and then install only the host."
)


def check_sdk() -> None:
    """Raises ImportError if the SDK's files are gone, or belong to another version."""
    try:
        from webhook_sdk.version import __version__ as sdk_version
    except ModuleNotFoundError:
        raise ImportError(f"The package webhook_sdk has been removed. {_REPAIR}") from None
    site = Path(__file__).parents[1]
    if not any(site.glob("descheduler_sdk-*.dist-info")):
        return
    from importlib.metadata import distributions  # It is slow to load, and rarely needed.

    for host in distributions(name="descheduler-host", path=[str(site)]):
        if host.version != sdk_version:
            raise ImportError(
                f"descheduler-sdk {sdk_version} has overwritten a part of "
                f"descheduler-host {host.version}. {_REPAIR}"
            )
