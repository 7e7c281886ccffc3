from logic import quote_all
from skillhost_sdk import skill

price = skill(quote_all)
