"""A scripted judge that reads the real prompts, and model-written haiku for it to judge."""

import json
import re
from itertools import product

KEYWORDS = ["車", "窓", "峠", "駅", "橋", "港", "坂", "ハンドル", "信号", "給油"]
OPENINGS = ["春風や", "夕立や", "秋晴や", "初雪や", "名月や", "木枯や", "菜の花や", "朝顔や"]
MIDDLES = ["車の窓に", "峠の茶屋に", "駅のホームに", "橋のたもとに", "港の猫に", "坂の途中に", "畑の隅に", "校舎の裏に"]
ENDINGS = ["母の声", "山ひとつ", "灯がともる", "子が笑ふ", "犬の影", "雲流る", "人を待つ", "鐘の音"]
VERSES = ["".join(phrases) for phrases in product(OPENINGS, MIDDLES, ENDINGS)]


def numbered(count):
    """Texts that carry their own merit: the higher the number, the better."""
    return [f"第{number}句春の道" for number in range(count)]


def merit(text):
    return int(match[1]) if (match := re.search(r"第(\d+)句", text)) else -len(text)


def candidates_in(prompt):
    return [json.loads(text) for text in re.findall(r'^\d+\. (".*")', prompt, re.MULTILINE)]


def kind_of(prompt):
    marks = {"selection": "番号だけ", "scores": "採点してください", "keywords": "検索に使う語", "scenarios": "場面1:"}
    return next(kind for kind, mark in marks.items() if mark in prompt)


class Poet:
    def __call__(self, messages):
        prompt = messages[1]["content"]
        return getattr(self, kind_of(prompt))(prompt)

    def scenarios(self, prompt):
        return "まず季節を考えます。\n" + "\n".join(
            f"場面{n}: {word}の景 | {word}を見る" for n, word in enumerate(KEYWORDS, 1)
        )

    def keywords(self, prompt):
        return "、".join(KEYWORDS)

    def scores(self, prompt):
        point = 1 if merit(prompt.rpartition("句: ")[2]) >= 50 else 3
        return f"季語: 春\n句意: 春の道である。\n評価: 意味={point} 共感={point} 心情=2"

    def selection(self, prompt):
        texts, count = candidates_in(prompt), int(re.search(r"選んだ(\d+)句", prompt)[1])
        return ",".join(str(texts.index(text) + 1) for text in sorted(texts, key=merit, reverse=True)[:count])


def prompts_of(server, kind):
    prompts = (request["messages"][1]["content"] for request in server.requests)
    return [prompt for prompt in prompts if kind_of(prompt) == kind]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def write_rows(path, rows):
    return write_lines(path, (json.dumps(row, ensure_ascii=False) for row in rows))
