source: founding report
axis: provider
introduced: {last_good: 2.36.0, first_bad: 2.37.0}
fixed: {last_bad: 2.37.0, first_good: 2.37.1}
measured: {2.36.0: good, 2.37.0: bad, 2.37.1: good, 2.38.0: good, 3.0.0: good, 3.0.1: good, 3.1.0: good}
note: Needs both sides. With 2.37.0, Terraform 1.5.7, 1.10.3, 1.11.2, tofu-1.9.1 and tofu-1.11.5 are good, 1.13.5 and 1.15.5
  bad. The reported 1.12.1 is not on conda-forge here.
