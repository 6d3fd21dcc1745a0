import re

DIGITS = "零壹贰叁肆伍陆柒捌玖"


def group(number):
    pairs = zip(f"{number:04}", ("仟", "佰", "拾", ""))
    text = "".join("零" if digit == "0" else DIGITS[int(digit)] + unit for digit, unit in pairs)
    return re.sub("零+", "零", text).rstrip("零")


def to_capital(fen):
    """把以分为单位的整数金额转成大写。"""
    if not fen:
        return "零元整"
    yuan, jiao, fen = fen // 100, fen // 10 % 10, fen % 10
    high, low = divmod(yuan, 10000)
    text = ((group(high) + "万" if high else "") + group(low)).lstrip("零") + "元" if yuan else ""
    text += DIGITS[jiao] + "角" if jiao else "零" if yuan and fen else ""
    return text + (DIGITS[fen] + "分" if fen else "整")
