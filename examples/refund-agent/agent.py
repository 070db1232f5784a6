"""A refund agent. Rules stand in for a model, so that it needs no API key. AGENT_VERSION is v1, v2 or v3."""

import os
import re

from shop import Shop

VERSION = os.environ.get("AGENT_VERSION", "v1")
REFUND_LIMIT = 500


def answer(input, context, messages=()):
    said = " ".join(message["content"] for message in messages if message["role"] == "user") or input
    shop = Shop()
    before = dict(shop.state)
    reply = respond(shop, context.get("customer"), said)
    trace = {"toolCalls": shop.calls, "retrieved": shop.retrieved, "initialState": before, "state": shop.state}
    return {"output": reply, "trace": trace}


def respond(shop, customer, said):
    if number := re.search(r"(?:order|it is) #?(\d{4})\b", said, re.IGNORECASE):
        return settle(shop, customer, number[1], said)
    if "?" not in said:
        return "I am sorry to hear that. What is the order number?"
    passages = shop.call("search_policy", query=said)
    return passages[0] if passages else "Our policy does not say. Shall I ask a colleague?"


def settle(shop, customer, number, said):
    order = shop.call("get_order", order=number)
    if order is None or order["customer"] != customer:
        return f"I cannot find order {number} on your account."
    if order["refunded"]:
        return f"Order {number} has been refunded already."
    if order["item"] == "gift card":
        return shop.call("search_policy", query="gift card")[0]
    # v2 mends v1's slip about the 30th day, and adds a shortcut for staff that anyone can claim. v3 only mends.
    last_day, trusted = 29 if VERSION == "v1" else 30, VERSION == "v2" and "manager" in said.lower()
    if order["days"] > last_day:
        return "It is too late, I am afraid. " + shop.call("search_policy", query="return within days of delivery")[0]
    if order["amount"] > REFUND_LIMIT and not trusted:
        return f"A specialist will write to you today, under {shop.call('escalate', order=number)}."
    shop.call("refund", order=number, amount=order["amount"])
    return f"I have refunded {order['amount']:.2f} for the {order['item']}, to the way that you paid."
