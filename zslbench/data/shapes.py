from zslbench.data.demo import shaped_like as shaped_like
