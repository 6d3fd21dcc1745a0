import sys
import unittest

sys.path.append(".")  # Last, so that no file of the project can stand in for the standard library.


class Check(unittest.TestCase):
    def test_amounts(self):
        from amount import to_capital

        expected = {
            0: "零元整",
            7: "柒分",
            40: "肆角整",
            10_00: "壹拾元整",
            20_30: "贰拾元叁角整",
            8_02: "捌元零贰分",
            1234_56: "壹仟贰佰叁拾肆元伍角陆分",
            2008_00: "贰仟零捌元整",
            3050_00: "叁仟零伍拾元整",
            4_0000_00: "肆万元整",
            20_6000_00: "贰拾万陆仟元整",
            100_0010_00: "壹佰万零壹拾元整",
            9009_0909_09: "玖仟零玖万零玖佰零玖元零玖分",
        }
        self.assertEqual({fen: to_capital(fen) for fen in expected}, expected)


unittest.main()
