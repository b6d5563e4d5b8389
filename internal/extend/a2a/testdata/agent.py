"""An agent served by the official A2A SDK, at a path for each version and binding."""

import asyncio
import socket

import uvicorn
from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.routing import Mount


class Gardener(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        said = context.get_user_input()
        if said.startswith("hello"):
            await event_queue.enqueue_event(helpers.new_text_message(f"{said} to you", context_id=context.context_id))
            return
        task = TaskUpdater(event_queue, context.task_id, context.context_id)

        def reply(text: str) -> types.Message:
            return task.new_agent_message([helpers.new_text_part(text)])

        if context.current_task:
            await asyncio.sleep(0.2)
            await task.complete(reply(f"watered {said}"))
            return
        await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
        await task.start_work(reply("measuring"))
        if said == "water":
            await task.requires_input(reply("which bed?"))
        elif said == "fail":
            await task.failed(reply("the pump is dry"))
        elif said == "forever":
            await asyncio.sleep(3600)
        elif said == "report":
            await asyncio.sleep(0.5)
            await task.add_artifact([helpers.new_text_part("soil is 41"), helpers.new_data_part({"wet": True})])
            await task.add_artifact([
                helpers.new_raw_part(b"\x00\xff\xfe log", media_type="application/octet-stream", filename="log.bin"),
                helpers.new_url_part("https://example.org/bed.jpg", media_type="image/jpeg", filename="bed.jpg"),
            ])
            await task.complete()
        else:
            await task.add_artifact([helpers.new_data_part({"got": helpers.get_data_parts(context.message.parts)})])
            await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def mount(base: str, name: str, binding: str, version: str, has_card: bool = True) -> Mount:
    card = types.AgentCard(
        name="Gardener", description="Looks after beds.", version="7",
        capabilities=types.AgentCapabilities(), default_input_modes=["text/plain"], default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id="water", name="Water", description="Waters a bed.", tags=["garden"])],
        supported_interfaces=[types.AgentInterface(url=f"{base}/{name}/a2a", protocol_binding=binding, protocol_version=version)],
    )
    handler = DefaultRequestHandler(agent_executor=Gardener(), task_store=InMemoryTaskStore(), agent_card=card)
    older = version == "0.3"
    if binding == "JSONRPC":
        routes = create_jsonrpc_routes(handler, "/a2a", enable_v0_3_compat=older)
    else:
        routes = create_rest_routes(handler, enable_v0_3_compat=older, path_prefix="/a2a")
    return Mount(f"/{name}", routes=(create_agent_card_routes(card) if has_card else []) + routes)


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    base = f"http://127.0.0.1:{listener.getsockname()[1]}"
    app = Starlette(routes=[
        mount(base, "rpc-1.0", "JSONRPC", "1.0"), mount(base, "rpc-0.3", "JSONRPC", "0.3"),
        mount(base, "rest-1.0", "HTTP+JSON", "1.0"), mount(base, "rest-0.3", "HTTP+JSON", "0.3"),
        mount(base, "bare", "JSONRPC", "1.0", has_card=False),
    ])
    print(f"serving {base} now", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
