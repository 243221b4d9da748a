"""An agent of the OpenAI Agents SDK under a budget. Needs `pip install messor openai-agents`."""

import messor
from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

# The SDK would otherwise upload a trace of each run to OpenAI.
set_tracing_disabled(True)


@function_tool
def order_status(order: int) -> str:
    """Says where an order is."""
    return f"Order {order} has shipped."


model = OpenAIResponsesModel("gpt-4o-mini", messor.wrap(AsyncOpenAI()))
agent = Agent("support", instructions="Answer in one sentence.", model=model, tools=[order_status])

with messor.run(budget_usd=0.05) as run:
    answer = Runner.run_sync(agent, "Where is order 42?").final_output
    run.outcome("shipped" in answer)
print(answer)
print(run.receipt())
