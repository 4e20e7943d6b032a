"""Simple landscapes that stand in for news photos, so that the package ships no images."""

import io
from collections.abc import Callable
from math import sin
from random import Random

from PIL import Image, ImageDraw, ImageOps

# Drawn at twice the size and then halved, which smooths the edges.
_WIDTH, _HEIGHT = 1280, 720
_DAY_SKIES = [("#6fb3dc", "#f3f0dc"), ("#e98a6b", "#fbe3b3"), ("#8f9fd1", "#f8d9cf"), ("#58a9b8", "#e4f3e6")]
_NIGHT_SKIES = [("#101733", "#44528a"), ("#1d1233", "#7a4169"), ("#0c2330", "#2f6672")]
_BRIGHT = ["#e5a63c", "#d4684f", "#f2e3c6", "#5fa8a9", "#c77ba9", "#8fb3d9"]

Pen = ImageDraw.ImageDraw


def draw_photo(scene: str, seed: str) -> bytes:
    """A JPEG, the same for the same scene and seed."""
    chance = Random(seed)
    top, bottom = chance.choice(_NIGHT_SKIES if scene in ("night", "stage") else _DAY_SKIES)
    image = ImageOps.colorize(Image.linear_gradient("L"), top, bottom).resize(
        (_WIDTH, _HEIGHT), Image.Resampling.NEAREST
    )
    pen = ImageDraw.Draw(image, "RGBA")
    if scene != "stage":
        sun, radius = (chance.randint(150, 1130), chance.randint(110, 240)), chance.randint(45, 75)
        pen.circle(sun, radius * 1.6, "#fff6d820")
        pen.circle(sun, radius, "#fff6d8")
    _SCENES[scene](pen, chance)
    file = io.BytesIO()
    image.reduce(2).save(file, "JPEG", quality=85)
    return file.getvalue()


def _ridge(pen: Pen, chance: Random, level: int, height: float, length: float, colour: str) -> None:
    phase = chance.uniform(0, 7)
    crest = [
        (x, level + height * (sin(x / length + phase) + 0.4 * sin(2.3 * x / length + 2 * phase)))
        for x in range(0, _WIDTH + 1, 8)
    ]
    pen.polygon([(0, _HEIGHT), *crest, (_WIDTH, _HEIGHT)], colour)


def _hills(pen: Pen, chance: Random) -> None:
    for row, colour in enumerate(("#9db8b0", "#74a186", "#4f8562", "#336449")):
        _ridge(pen, chance, 340 + 95 * row, 45, chance.uniform(130, 240), colour)
    for _ in range(7):
        x, y = chance.randrange(_WIDTH), chance.randint(660, 730)
        pen.polygon([(x - 36, y), (x, y - chance.randint(110, 170)), (x + 36, y)], "#1f4635")


def _sea(pen: Pen, chance: Random) -> None:
    _ridge(pen, chance, 420, 45, 210, "#86a8a8")
    for row, colour in enumerate(("#5aa7b8", "#3f8fa8", "#2c7593", "#1f5b7a")):
        _ridge(pen, chance, 440 + 72 * row, 3 + 4 * row, 30 + 14 * row, colour)
    for y in (490, 580):
        x = chance.randint(150, 1100)
        pen.polygon([(x, y - 170), (x, y - 12), (x + 100, y - 12)], chance.choice(_BRIGHT))
        pen.polygon([(x - 12, y - 130), (x - 12, y - 12), (x - 70, y - 12)], "#fbf6ea")
        pen.polygon([(x - 85, y), (x + 110, y), (x + 75, y + 32), (x - 55, y + 32)], "#4a3129")


def _field(pen: Pen, chance: Random) -> None:
    _ridge(pen, chance, 350, 30, 170, "#86a89a")
    for row in range(6):
        pen.rectangle((0, 410 + 52 * row, _WIDTH, _HEIGHT), ("#5c9c58", "#6aab62")[row % 2])
    x = chance.randint(120, 800)
    pen.rectangle((x, 320, x + 340, 462), "#ffffff38", "#fbf6ea", 8)
    pen.line([(0, 462), (_WIDTH, 462)], "#fbf6ea", 6)
    pen.arc((x - 130, 350, x + 470, 574), 0, 180, "#fbf6ea", 6)
    pen.circle((chance.randint(200, 1080), chance.randint(600, 660)), 34, chance.choice(_BRIGHT), "#2b3a2e", 5)


def _houses(pen: Pen, chance: Random, walls: list[str], roof: str, windows: list[str]) -> None:
    x = -chance.randrange(60)
    while x < _WIDTH:
        bays, top = chance.randint(2, 4), chance.randint(340, 520)
        width = 50 * bays + 26
        pen.rectangle((x, top, x + width, _HEIGHT), chance.choice(walls))
        pen.polygon([(x - 8, top), (x + width / 2, top - 62), (x + width + 8, top)], roof)
        for left in range(x + 26, x + width - 26, 50):
            for y in range(top + 30, 640, 70):
                pen.rectangle((left, y, left + 24, y + 36), chance.choice(windows))
        x += width + 10
    pen.rectangle((0, 680, _WIDTH, _HEIGHT), roof)


def _town(pen: Pen, chance: Random) -> None:
    _ridge(pen, chance, 400, 40, 200, "#9db8b0")
    _houses(pen, chance, _BRIGHT, "#74453a", ["#35485a"])


def _night(pen: Pen, chance: Random) -> None:
    for _ in range(70):
        pen.circle((chance.randrange(_WIDTH), chance.randrange(400)), chance.uniform(1, 3), "#fff6d8")
    _houses(pen, chance, ["#1a2038", "#222a48"], "#0e1224", ["#f4c869", "#2f3a5e", "#2f3a5e"])


def _stage(pen: Pen, chance: Random) -> None:
    pen.rectangle((0, 540, _WIDTH, _HEIGHT), "#2a1a2a")
    for x in chance.sample(range(260, 1060, 150), 3):
        colour = chance.choice(_BRIGHT)
        pen.polygon([(chance.randrange(_WIDTH), -20), (x - 150, 560), (x + 150, 560)], f"{colour}55")
        pen.ellipse((x - 150, 535, x + 150, 585), f"{colour}aa")
        pen.circle((x, 385), 24, "#140d1c")
        pen.polygon([(x - 22, 415), (x + 22, 415), (x + 42, 560), (x - 42, 560)], "#140d1c")
    for x in range(0, _WIDTH + 70, 70):
        pen.circle((x, chance.randint(670, 715)), 42, "#0d0912")


_SCENES: dict[str, Callable[[Pen, Random], None]] = {
    "hills": _hills,
    "sea": _sea,
    "field": _field,
    "town": _town,
    "night": _night,
    "stage": _stage,
}
