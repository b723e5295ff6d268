"""Agent frameworks at their defaults, given only the server's address. The replies are scripted."""

import pytest
from pydantic import BaseModel

from orchestrator.backends import ToolCall

pytestmark = pytest.mark.asyncio(loop_scope="module")  # openai-agents keeps one HTTP client for the whole process

OSLO, INVALID = [ToolCall("get_weather", '{"city": "Oslo"}')], [ToolCall("get_weather", '{"town": "Oslo"}')]


class Forecast(BaseModel):
    sky: str


def get_weather(city: str) -> str:
    """The weather in a city."""
    return f"sunny in {city}"


@pytest.fixture(scope="module")
def aliased(serve_module):
    return serve_module(k=3, aliases=["gpt-*"])


@pytest.fixture
def script(aliased):
    return aliased.settings.generator.reset()


@pytest.fixture
def play(aliased, script, monkeypatch):
    """Takes the chains of each turn."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{aliased.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    stream = script.stream

    def play(*turns):
        def stream_turn(request):
            script.replies = turns[sum(message.role == "assistant" for message in request.messages)]
            return stream(request)

        monkeypatch.setattr(script, "stream", stream_turn)

    return play


def results(script):
    return [message.content for message in script.requests[-1].messages if message.role == "tool"]


@pytest.mark.parametrize("is_streamed", [False, True])
async def test_openai_agents(play, script, is_streamed):
    import agents

    agents.set_tracing_disabled(True)
    play([INVALID], ["Done.", OSLO, INVALID], ['<think>Hm.</think>{"sky": "sunny"}'])
    agent = agents.Agent("a", instructions="Help.", tools=[agents.function_tool(get_weather)], output_type=Forecast)
    if is_streamed:
        result = agents.Runner.run_streamed(agent, "Oslo?")
        assert [event async for event in result.stream_events()]
    else:
        result = await agents.Runner.run(agent, "Oslo?")
    assert result.final_output == Forecast(sky="sunny")
    assert "error" in results(script)[0] and results(script)[1] == "sunny in Oslo"
    assert (script.requests[0].sampling.thinking, script.requests[0].sampling.extra) == (False, {})


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("model", ["openai:gpt-4o", "openai-chat:default"])
async def test_pydantic_ai(play, script, model, is_streamed):
    from pydantic_ai import Agent

    play([INVALID], ["Done.", OSLO, INVALID], [[ToolCall("final_result", '{"sky": "sunny"}')]])
    async with Agent(model, instructions="Help.", tools=[get_weather], output_type=Forecast) as agent:
        if is_streamed:
            async with agent.run_stream("Oslo?") as result:
                output = await result.get_output()
        else:
            output = (await agent.run("Oslo?")).output
    assert output == Forecast(sky="sunny")
    assert "Field required" in results(script)[0] and results(script)[1] == "sunny in Oslo"
