DIGITS = "零壹贰叁肆伍陆柒捌玖"
UNITS = ["", "拾", "佰", "仟", "万", "拾", "佰", "仟"]


def to_capital(fen):
    """把以分为单位的整数金额转成大写。"""
    yuan, rest = divmod(fen, 100)
    digits = str(yuan)
    text = "".join(DIGITS[int(digit)] + UNITS[len(digits) - 1 - place] for place, digit in enumerate(digits))
    if not rest:
        return text + "元整"
    return f"{text}元{DIGITS[rest // 10]}角{DIGITS[rest % 10]}分"
