"""Each library's best way to do each job.

A module has `fill(job, columns)`, which scores every row, and `top(job, columns, k)`, which finds
the positions of the best rows, best first. Both do their set-up and return what is to be timed: a
function, or a list of forms for the harness to choose from. `top` ranks by the value before
clamping, which is less work and is also dwindle's order among rows at the cap.
"""
