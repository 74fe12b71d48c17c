"""The server, on the official SDK."""

from __future__ import annotations

import json
import signal
from typing import Any, Mapping

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from gpuwhy.knowledge.store import table
from gpuwhy.knowledge.texts import say
from gpuwhy.mcp.process import RefusedError, report_of, stop_all
from gpuwhy.mcp.results import compact, result_schema
from gpuwhy.mcp.tools import Settings, Tool, all_tools
from gpuwhy.model import LANGUAGES, InputError, Report
from gpuwhy.model.release import VERSION
from gpuwhy.present.redaction.redact import redact_report

_CALLS_AT_ONCE = 8
_LONGEST_ERROR = 4000


def serve(settings: Settings) -> None:
    """Until the client closes standard input."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _leave)
    anyio.run(_Tools(settings).serve)


def _leave(number: int, _: object) -> None:
    """At once, because the SDK's thread would wait for another line of input."""
    stop_all()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


class _Tools:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._offered = {name: tool for name, tool in all_tools().items() if settings.allow_run or not tool.runs_code}

    async def serve(self) -> None:
        self._turns = anyio.Semaphore(_CALLS_AT_ONCE)
        texts = table("agent-tools")
        instructions = "\n".join([texts["instructions"], *[texts["redacted"]] * self._settings.redact])
        server: Server[Any] = Server(
            "gpuwhy", version=VERSION, instructions=instructions, on_list_tools=self._list, on_call_tool=self._call
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in self._offered.values()])

    async def _call(self, _: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        given = request.arguments or {}
        language = given["language"] if given.get("language") in LANGUAGES else self._settings.language
        try:
            result = await self._result(request.name, given)
        except InputError as error:
            return self._failed(say(language, error.key, **error.values))
        except RefusedError as error:
            return self._failed(str(error))
        except Exception as error:
            return self._failed(say(language, "cli.internal-fault", reason=f"{type(error).__name__}: {error}"))
        text = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], structured_content=result)

    async def _result(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        if name not in self._offered:
            key = "mcp.not-allowed" if name in all_tools() else "mcp.no-such-tool"
            raise InputError(key, name=name[:100], tools=", ".join(self._offered))
        tool = self._offered[name]
        # In a thread, since even a look at a path can wait for a file server.
        call = await anyio.to_thread.run_sync(tool.call, given, self._settings, abandon_on_cancel=True)
        async with self._turns:
            return compact(await report_of(call), tool.fields)

    def _failed(self, message: str) -> types.CallToolResult:
        message = message[:_LONGEST_ERROR]
        if self._settings.redact:
            message = redact_report(Report("unknown", message), this_computer=True).summary
        return types.CallToolResult(content=[types.TextContent(type="text", text=message)], is_error=True)


def _described(tool: Tool) -> types.Tool:
    runs = tool.runs_code
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=result_schema(tool.fields),
        annotations=types.ToolAnnotations(
            read_only_hint=not runs, destructive_hint=runs, idempotent_hint=not runs, open_world_hint=runs
        ),
    )
