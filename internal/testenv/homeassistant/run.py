"""Runs Home Assistant's core and its MQTT integration, and nothing else of it.

Usage: run.py FOLDER PORT. It keeps FOLDER/entities.json up to date, and takes
lines such as "switch turn_on switch.shed_uno_pump" on its standard input.
"""

import asyncio
import inspect
import json
import logging
import sys
from pathlib import Path
from typing import Any

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.const import __version__
from homeassistant.helpers import device_registry, entity_registry
from homeassistant.setup import async_setup_component

LOOPBACK = "127.0.0.1"


def stay_on_loopback(event: str, args: tuple[Any, ...]) -> None:
    """Make sure that no release of Home Assistant reaches out from a test."""
    if event == "socket.bind" and args[1] == ("", 0):
        return  # the near end of a connection, which is checked next
    if event in ("socket.connect", "socket.sendto", "socket.bind"):
        host = args[1][0]
    elif event == "socket.getaddrinfo":
        host = args[0]
    else:
        return
    if host not in (LOOPBACK, "::1"):
        raise PermissionError(f"{event} for {host!r}")


async def start(folder: Path, port: int) -> core.HomeAssistant:
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    (folder / "configuration.yaml").write_text("{}")
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    # MQTT needs these only for its settings page, and they would open a port.
    for unwanted in ("http", "file_upload"):
        hass.config.components.add(unwanted)
    if not hass.config_entries.async_entries("mqtt"):
        await hass.config_entries.async_add(broker_entry(port))
    if not await async_setup_component(hass, "mqtt", {}):
        raise RuntimeError("the MQTT integration did not start")
    await hass.async_start()
    return hass


def broker_entry(port: int) -> config_entries.ConfigEntry:
    """What the settings page would make. Releases differ in what it takes."""
    fields: dict[str, Any] = {
        "domain": "mqtt",
        "title": "test",
        "source": "user",
        "version": 1,
        "minor_version": 1,
        "data": {"broker": LOOPBACK, "port": port, "username": "homeassistant", "password": "test"},
        "options": {},
        "unique_id": None,
        "discovery_keys": {},
        "subentries_data": [],
    }
    taken = inspect.signature(config_entries.ConfigEntry).parameters
    return config_entries.ConfigEntry(**{name: value for name, value in fields.items() if name in taken})


def describe(hass: core.HomeAssistant) -> dict[str, dict[str, Any]]:
    entities, devices = entity_registry.async_get(hass), device_registry.async_get(hass)
    described: dict[str, dict[str, Any]] = {}
    for state in hass.states.async_all():
        entry = entities.async_get(state.entity_id)
        if entry is None or entry.platform != "mqtt":
            continue
        device = devices.async_get(entry.device_id) if entry.device_id else None
        via_id = getattr(device, "via_device_id", None)
        via = devices.async_get(via_id) if via_id else None
        described[state.entity_id] = {
            "state": state.state,
            "attributes": dict(state.attributes),
            "device": device and device.name,
            "via": via and via.name,
        }
    return described


async def keep_writing(hass: core.HomeAssistant, folder: Path) -> None:
    draft = folder / "entities.draft"
    while True:
        draft.write_text(json.dumps(describe(hass), default=str))
        draft.replace(folder / "entities.json")
        await asyncio.sleep(0.05)


async def main(folder: Path, port: int) -> None:
    hass = await start(folder, port)
    writer = asyncio.create_task(keep_writing(hass, folder))
    print(f"started Home Assistant {__version__}", flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        domain, service, entity = line.split()
        await hass.services.async_call(domain, service, {"entity_id": entity}, blocking=True)
    writer.cancel()
    await hass.async_stop()


if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
