from zslbench.data.frames import Direction as Direction
