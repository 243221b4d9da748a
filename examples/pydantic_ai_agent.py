"""A pydantic-ai agent under a budget. Needs `pip install messor "pydantic-ai-slim[openai]"`."""

import messor
from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

provider = OpenAIProvider(openai_client=messor.wrap(AsyncOpenAI()))
agent = Agent(OpenAIChatModel("gpt-4o-mini", provider=provider), instructions="Answer in one sentence.")


@agent.tool_plain
def order_status(order: int) -> str:
    """Says where an order is."""
    return f"Order {order} has shipped."


with messor.run(budget_usd=0.05) as run:
    answer = agent.run_sync("Where is order 42?").output
    run.outcome("shipped" in answer)
print(answer)
print(run.receipt())
