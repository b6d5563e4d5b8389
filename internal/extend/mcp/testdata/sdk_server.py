"""A server built with the official SDK. Its argument is stdio, http, or json for HTTP without streams."""

import socket
import sys
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("garden")
cancelled = anyio.Event()


class Bed(BaseModel):
    name: str
    litres: float


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="beds.water")
def water(beds: list[Bed]) -> Bed:
    """Water some beds."""
    return Bed(name="+".join(bed.name for bed in beds), litres=sum(bed.litres for bed in beds))


@server.tool()
def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@server.tool()
def version(ctx: Context) -> str:
    return ctx.protocol_version or ""


@server.tool()
def fail() -> str:
    raise ToolError("the valve is stuck")


@server.tool()
def photo() -> Image:
    return Image(data=b"\x89PNG of a bed", format="png")


@server.tool()
async def wait(ctx: Context) -> str:
    try:
        await ctx.report_progress(1, 3, "soaking")
        await anyio.sleep_forever()
    finally:
        cancelled.set()
    return ""


@server.tool()
async def await_cancellation() -> bool:
    await cancelled.wait()
    return True


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "ripe", name="harvest")
    if ctx.protocol_version == "2026-07-28":
        await ctx.notify_tools_changed()
    else:
        await ctx.session.send_tool_list_changed()
    return "grown"


if sys.argv[1] == "stdio":
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"port {listener.getsockname()[1]} is open", flush=True)
    app = server.streamable_http_app(json_response=sys.argv[1] == "json")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])
