from .slide import Slide as Slide
from .slide import spotted_slide as spotted_slide
