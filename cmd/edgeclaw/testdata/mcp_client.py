"""Drives `edgeclaw mcp` with the official SDK's client. A failed assertion fails the test."""

import base64
import os
import sys
from pathlib import Path

import anyio
from jsonschema import Draft202012Validator
from mcp import Client, MCPError, StdioServerParameters

SERVER = StdioServerParameters(command="edgeclaw", args=["mcp"], env=dict(os.environ))


async def call(client, tool, arguments=None, **options):
    result = await client.call_tool(tool, arguments, **options)
    assert not result.is_error, result
    return result


def firmware(path):
    return base64.b64encode(Path(path).read_bytes()).decode()


async def check_list(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    for tool in tools.values():
        Draft202012Validator.check_schema(tool.input_schema)
    assert "data" in tools["hardware_flash"].input_schema["properties"]
    assert tools["hardware_flash"].annotations.destructive_hint
    assert not tools["hardware_flash"].annotations.read_only_hint
    assert tools["peripheral_list"].annotations.read_only_hint
    assert "shell" not in tools


async def check_failures(client):
    refusal = await client.call_tool("file_write", {"path": "a", "content": "b"})
    assert refusal.is_error and refusal.structured_content["error"]["code"] == "denied"
    assert 'allow = ["flash", "write"]' in refusal.content[0].text
    try:
        await client.call_tool("hardware_flask")
    except MCPError as error:
        assert "hardware_flash" in str(error)
    else:
        raise AssertionError("a tool that does not exist was called")


async def check_flash(client, path):
    steps = []

    async def note(progress, total, message):
        steps.append((progress, message))

    arguments = {"data": firmware(path), "expect": "first 0", "expect_seconds": 100}
    result = await call(client, "hardware_flash", arguments, progress_callback=note)
    assert result.structured_content["verified"], result
    assert all(a[0] < b[0] for a, b in zip(steps, steps[1:])), steps
    assert {"connect", "write"} <= {message.split()[0] for _, message in steps}, steps


async def cancel_at(client, stage, tool, arguments):
    with anyio.CancelScope() as scope:

        async def note(progress, total, message):
            if message.startswith(stage):
                scope.cancel()

        await call(client, tool, arguments, progress_callback=note)
    assert scope.cancelled_caught, f"{tool} ended before its stage {stage}"


async def outcomes(client, tool):
    """Waits until the tool's calls have ended, and gives their audit records, newest first."""
    while True:
        records = (await call(client, "audit_list", {"tool": tool})).structured_content["records"]
        if all(record["outcome"] != "running" for record in records):
            return records
        await anyio.sleep(0.1)


async def flash(mode, version, first, second):
    async with Client(SERVER, mode=mode) as client:
        assert client.protocol_version == version and client.server_info.name == "edgeclaw"
        await check_list(client)
        await check_failures(client)
        await check_flash(client, first)

        await cancel_at(client, "connect", "hardware_flash", {"data": firmware(second)})
        records = await outcomes(client, "hardware_flash")
        assert records[0]["error"]["code"] == "cancelled", records

        await cancel_at(client, "write", "hardware_flash", {"data": firmware(second)})
        records = await outcomes(client, "hardware_flash")
        assert [record["outcome"] for record in records] == ["ok", "failed", "ok"], records


async def browse(url):
    async with Client(SERVER) as client:
        async with client.listen(tools_list_changed=True) as changes:
            config = Path(os.environ["EDGECLAW_HOME"], "config.toml")
            config.write_text("policy.mcp.allow = ['browser_*', 'browser_navigate:allow_private']")
            await anext(changes)
        assert "browser_navigate" in {tool.name for tool in (await client.list_tools()).tools}
        await call(client, "browser_navigate", {"url": url, "allow_private": True})
        assert "The soil is dry" in (await call(client, "browser_read_page")).content[0].text
        picture = (await call(client, "browser_screenshot")).content[1]
        assert picture.mime_type == "image/png" and base64.b64decode(picture.data).startswith(b"\x89PNG")


async def device(project: str) -> None:
    stages: set[str] = set()

    async def note(progress: float, total: float | None, message: str | None) -> None:
        stages.add((message or "-").split()[0])

    server = StdioServerParameters(command="edgeclaw", args=["mcp", "--device", "shed"], env=dict(os.environ), cwd=project)
    async with Client(server) as client:
        await check_list(client)
        await check_failures(client)
        result = await call(client, "hardware_flash", {"path": "blink.hex", "expect": "blink"}, progress_callback=note)
        assert result.structured_content["verified"], result
        assert {"send", "write"} <= stages, stages


async def main():
    with anyio.fail_after(150):
        await {"flash": flash, "browse": browse, "device": device}[sys.argv[1]](*sys.argv[2:])


anyio.run(main)
