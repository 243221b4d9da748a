"""A LangChain tool loop under a budget. Needs `pip install messor langchain-openai`."""

import messor
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI, OpenAI


@tool
def order_status(order: int) -> str:
    """Says where an order is."""
    return f"Order {order} has shipped."


# ChatOpenAI makes a client of its own for each of these four that it is not given.
client, async_client = messor.wrap(OpenAI()), messor.wrap(AsyncOpenAI())
model = ChatOpenAI(
    model="gpt-4o-mini",
    root_client=client,
    client=client.chat.completions,
    root_async_client=async_client,
    async_client=async_client.chat.completions,
).bind_tools([order_status])

with messor.run(budget_usd=0.05) as run:
    messages = [HumanMessage("Where is order 42?")]
    while (reply := model.invoke(messages)).tool_calls:
        messages += [reply, *(order_status.invoke(call) for call in reply.tool_calls)]
    run.outcome("shipped" in reply.text)
print(reply.text)
print(run.receipt())
