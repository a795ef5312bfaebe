"""The blind preference survey of Xu, Theune and Braun: which model's distribution suits a text better?"""
