from corpusmill.transforms.robots import Robots, TdmRules

__all__ = ["Robots", "TdmRules"]
