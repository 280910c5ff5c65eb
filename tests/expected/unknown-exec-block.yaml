source: founding report
axis: provider
introduced: {last_good: 2.24.0, first_bad: 2.25.0}
fixed: {last_bad: 2.33.0, first_good: 2.34.0}
measured: {1.11.0: other, 1.11.1: good, 1.11.2: good, 1.11.3: good, 1.11.4: good, 1.12.0: good, 1.13.0: good, 1.13.1: good,
  1.13.2: good, 1.13.3: good, 2.0.1: good, 2.0.2: good, 2.0.3: good, 2.2.0: good, 2.3.0: good, 2.3.1: good, 2.3.2: good, 2.4.0: good,
  2.4.1: good, 2.5.0: good, 2.5.1: good, 2.6.0: good, 2.6.1: good, 2.7.0: good, 2.7.1: good, 2.8.0: good, 2.9.0: good, 2.10.0: good,
  2.11.0: good, 2.12.0: good, 2.12.1: good, 2.13.0: good, 2.13.1: good, 2.14.0: good, 2.15.0: good, 2.16.0: good, 2.16.1: good,
  2.17.0: good, 2.18.0: good, 2.18.1: good, 2.19.0: good, 2.20.0: good, 2.21.0: good, 2.21.1: good, 2.22.0: good, 2.23.0: good,
  2.24.0: good, 2.25.0: bad, 2.25.1: bad, 2.25.2: bad, 2.26.0: bad, 2.27.0: bad, 2.28.0: bad, 2.28.1: bad, 2.29.0: bad, 2.30.0: bad,
  2.31.0: bad, 2.32.0: bad, 2.33.0: bad, 2.34.0: good, 2.35.0: good, 2.35.1: good, 2.36.0: good, 2.37.0: good, 2.37.1: good,
  2.38.0: good, 3.0.0: good, 3.0.1: good, 3.1.0: good}
note: The thread knows the 2.24.0 pin but not that 2.34.0 fixed it.
