"""A generated newsroom for the demo and the tests. It shows that the machinery works, and says nothing of quality.

The desk likes exclusives and trusted sources, has habits by weekday, and partway drops crypto for the drought.
"""

import math
import random
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from copytaster.messages import Article, Impression, Label

WORDS = {
    "place": "Northfield|Easthaven|Port Alder|Millbrook|Redcliff|Lake Marrow|Stonebridge|Westmere|Kingsreach",
    "firm": "Brightwell Foods|Corvane Energy|Halden Bank|Tessel Motors|Orrin Steel|Quillon Air|Marlow Freight",
    "coin": "Zentacoin|Lumebit|Orbtoken|Nexacoin",
    "team": "Rovers|Athletic|Wanderers|United|Harriers|Mariners",
    "n": "three|four|five|six|seven|eight|nine|twelve",
    "share": "4%|7%|9%|12%|15%|18%|23%|31%",
    "sum": "2.4m|8m|15m|40m|75m|120m|310m",
    "work": "ring road|housing plan|library closure|school merger|tram line|parking levy|harbour scheme",
    "dish": "lentil soup|plum cake|flatbread|roast squash|noodle salad",
}
# A section's headlines, then the sentences of its stories.
SECTIONS = {
    "politics": (
        "{place} council votes down {work}|Mayor of {place} faces inquiry over {work}|{place} approves {sum} {work}",
        "Councillors in {place} argued for {n} hours over the {work}.|The opposition called for an audit.|"
        "A petition against the plan drew thousands of names.|The budget rises by {share} next year.",
    ),
    "business": (
        "{firm} profit falls {share}|{firm} to cut jobs at {place} plant|{firm} agrees {sum} takeover",
        "Shares in {firm} moved {share} in early trading.|Analysts had expected a stronger quarter.|"
        "Unions asked for talks with the board.|The company employs hundreds in {place}.",
    ),
    "crypto": (
        "{coin} up {share} in crypto rally|Crypto exchange halts {coin} withdrawals|Crypto fund bets {sum} on {coin}",
        "Traders piled into {coin} overnight.|The token has swung {share} in a week.|"
        "Regulators warned that crypto holders are unprotected.|Wallets worth {sum} changed hands.",
    ),
    "climate": (
        "Drought cuts {place} reservoir by {share}|Drought forces water limits in {place}|Drought costs farms {sum}",
        "Rainfall around {place} is {share} below normal.|Growers fear for the harvest.|"
        "The water board may ration supplies for {n} weeks.|Rivers are at their lowest in years.",
    ),
    "sport": (
        "{place} {team} win {n} in a row|Late goal sinks {place} {team}|{place} {team} sign striker for {sum}",
        "The {team} led at half time.|The coach praised a young defence.|"
        "The club sits {n} points off the top.|Fans travelled from {place} for the match.",
    ),
    "culture": (
        "{place} film festival names {n} finalists|Lost painting goes on show in {place}|{place} theatre reopens",
        "The season runs for {n} weeks.|Critics called it the boldest programme in years.|"
        "Tickets sold out within a day.|The gallery in {place} raised {sum} for the work.",
    ),
    "lifestyle": (
        "The only {dish} recipe you need|Try {n} ways to tidy a kitchen|Is {place} the next weekend escape?",
        "It takes {n} minutes and one pan.|Readers swear by the {dish}.|"
        "Small habits make all the difference.|Prices start lower than you might think.",
    ),
}
SOURCES = {"ledger": 1.0, "dispatch": 0.7, "courier": 0.2, "gazette": 0.0, "bulletin": -0.3, "buzz": -1.5}
TASTE = {
    "politics": 2.2,
    "business": 0.8,
    "crypto": 3.0,
    "climate": -1.5,
    "sport": -1.0,
    "culture": -1.0,
    "lifestyle": -3,
}
LATER_TASTE = TASTE | {"crypto": -2.5, "climate": 3.5}
HABITS = {0: "business", 4: "culture", 5: "sport", 6: "sport"}  # what each weekday, from Monday, has room for


def generate(
    last_day: date, zone: ZoneInfo, days: int = 24, per_day: int = 150, changed_days: int = 5, seed: int = 0
) -> Iterator[Article | Label]:
    """Each article followed by its label. The taste has changed in the last `changed_days` days."""
    chance = random.Random(seed)
    for age in reversed(range(days)):
        day = last_day - timedelta(days=age)
        taste = LATER_TASTE if age < changed_days else TASTE
        for number in range(per_day):
            section, source = chance.choice(list(SECTIONS)), chance.choice(list(SOURCES))
            exclusive = source != "buzz" and section != "lifestyle" and chance.random() < 0.08
            title, body = _story(section, chance)
            crawled = datetime.combine(day, time(5), zone) + timedelta(hours=17 * number / per_day)
            article = Article(
                id=f"generated-{day}-{number}",
                title=f"Exclusive: {title}" if exclusive else title,
                body=body,
                authors=[f"{source.title()} {section} desk"],
                organization=f"The {source.title()}",
                website=f"{source}.example",
                category=section,
                url=f"https://{source}.example/{day}/{number}",
                crawled_at=crawled,
            )
            appeal = taste[section] + SOURCES[source] + 2.5 * exclusive + 3.5 * (HABITS.get(day.weekday()) == section)
            yield article
            yield Label(
                id=article.id, selected=chance.random() < 1 / (1 + math.exp(5 - 1.4 * appeal)), decided_at=crawled
            )


def this_morning(now: datetime) -> list[Article]:
    """Today's articles so far, for the editors to pick from."""
    articles = [m for m in generate(now.date(), ZoneInfo("UTC"), days=1, seed=1) if isinstance(m, Article)]
    midnight = now.replace(hour=0, minute=0, second=0)
    for number, article in enumerate(articles):
        article.crawled_at = midnight + (now - midnight) * number / len(articles)
    return articles


def _story(section: str, chance: random.Random) -> tuple[str, str]:
    headlines, sentences = (text.split("|") for text in SECTIONS[section])
    facts = {slot: chance.choice(words.split("|")) for slot, words in WORDS.items()}
    return chance.choice(headlines).format(**facts), " ".join(chance.sample(sentences, 3)).format(**facts)


def readers(picks: Sequence[Article], count: int = 60, visits: int = 8, seed: int = 0) -> list[Impression]:
    """In order of time. Each reader is named for their favourite section, and is shown some of the latest picks."""
    chance, sections, impressions = random.Random(seed), sorted({str(pick.category) for pick in picks}), []
    for number in range(count):
        favourite = sections[number % len(sections)]
        for visit in range(visits):
            latest = picks[: chance.randrange(min(10, len(picks)), len(picks) + 1)][-30:]
            shown = chance.sample(latest, min(8, len(latest)))
            clicked = [pick.id for pick in shown if chance.random() < (0.7 if pick.category == favourite else 0.03)]
            when = (latest[-1].crawled_at or datetime.now()) + timedelta(seconds=chance.randrange(1, 300))
            user, ids = f"{favourite}-reader-{number}", [pick.id for pick in shown]
            impressions.append(Impression(id=f"{number}-{visit}", user=user, time=when, shown=ids, clicked=clicked))
    return sorted(impressions, key=lambda impression: impression.time or 0)
