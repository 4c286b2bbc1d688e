"""The `petvol study` commands, which test methods for robustness and repeatability."""

from cyclopts import App

from petvol.cli.study import calibrate, hatt2011, repeatability, robustness, scans

app = App(name="study", help="Test methods for robustness and repeatability, or calibrate TSBR.")
app.command(hatt2011.hatt2011, name="hatt2011", sort_key=-1)
app.command(robustness.robustness, sort_key=0)
app.command(calibrate.calibrate, sort_key=1)
app.command(repeatability.repeatability, sort_key=2)
app.command(scans.scans, sort_key=3)
