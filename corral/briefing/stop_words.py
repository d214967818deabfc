"""Words that say nothing about where in the source a task belongs."""

ENGLISH = """
a about above after again against all already also although always am an and another any anything are as at be because
been before being below between both but by can cannot could did didn do does doesn doing don done down during each
either else even ever every few for from further get gets getting give given gives go goes going got had has have
having he hello here hi how however if in instead into is isn it its itself just know let like ll look looks made make
makes many may maybe me might more most much must my need needs neither no nor not now of off ok on once one only or
other our out over own please rather re really same see seem seems she should since so some something still such sure
than thank thanks that the their them then there these they thing things think this those though through to too tried
try trying under until up us use used uses using ve very want was way we well were what when where whether which while
who why will with within without won would yet you your
"""
ABOUT_TASKS = """
actual add bug change code currently describe description example expect expected explain fail failed failing fails
feat fix fixed fixes following happen happened happens issue pass passes problem project reproduce repo repository run
running runs steps suite summarize tell test tests work working works
"""
IN_EVERY_SOURCE = "const def false fn func import none null py return self true var"
STOP_WORDS = frozenset(f"{ENGLISH} {ABOUT_TASKS} {IN_EVERY_SOURCE}".split())

IN_MOST_PROJECTS_REPORTS = """
able added additional allow bar behavior behaviour break call case caus chang check commit consider consol contain
correct creat current default different effect end environment error except featur file first follow foo funct good
handl help implement includ inform install introduc issu keep last lib librar line linux main mean method name new
notic open os output packag pr probab produc provid python relat report requir result return set similar solut sourc
src suggest support system time two type updat user valu vers wrong
"""
WEAK_STEMS = frozenset(IN_MOST_PROJECTS_REPORTS.split())
