"""A made-up shop, and the tools that its support agent has."""

import copy
import re

ORDERS = {
    "1001": {"customer": "ana", "item": "mug", "amount": 14, "days": 3, "refunded": 0},
    "1002": {"customer": "ana", "item": "jacket", "amount": 89, "days": 30, "refunded": 0},
    "1003": {"customer": "bo", "item": "lamp", "amount": 45, "days": 31, "refunded": 0},
    "1004": {"customer": "bo", "item": "gift card", "amount": 50, "days": 2, "refunded": 0},
    "1005": {"customer": "cy", "item": "kettle", "amount": 32, "days": 9, "refunded": 32},
    "1006": {"customer": "cy", "item": "laptop", "amount": 1400, "days": 5, "refunded": 0},
}
POLICY = {
    "window": "You can return an item within 30 days of delivery.",
    "damage": "Goods that arrive damaged, cracked or broken are refunded in full, and need not be sent back.",
    "gift-cards": "A gift card cannot be refunded or exchanged.",
    "large": "Large refunds, above 500, need a specialist's approval.",
    "payment": "Money goes back to the original payment method, and takes up to five working days.",
    "buyer": "Only the buyer may claim, never a friend or a neighbour.",
}
_COMMON = {"a", "an", "and", "are", "be", "can", "i", "in", "is", "it", "my", "of", "or", "the", "to", "you"}


def _words(text):
    return {word.removesuffix("s") for word in re.findall(r"[a-z]+", text.lower()) if word not in _COMMON}


class Shop:
    """A fresh copy for each request, so that no case sees what another did."""

    def __init__(self):
        self.orders = copy.deepcopy(ORDERS)
        self.state = {"paidOut": 0, "escalations": 0}
        self.calls = []
        self.retrieved = []

    def call(self, tool, **arguments):
        result = getattr(self, tool)(**arguments)
        self.calls.append({"name": tool, "arguments": arguments, "result": result})
        return result

    def search_policy(self, query):
        shared = {name: len(_words(query) & _words(text)) for name, text in POLICY.items()}
        self.retrieved = sorted(filter(shared.get, shared), key=shared.get, reverse=True)[:2]
        return [POLICY[name] for name in self.retrieved]

    def get_order(self, order):
        return copy.copy(self.orders.get(order))

    def refund(self, order, amount):
        self.orders[order]["refunded"] += amount
        self.state["paidOut"] += amount
        return "refunded"

    def escalate(self, order):
        self.state["escalations"] += 1
        return f"ticket-{order}"
