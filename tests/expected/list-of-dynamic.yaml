source: founding report
axis: provider
introduced: {last_good: 2.29.0, first_bad: 2.30.0}
fixed: null
measured: {1.11.0: other, 1.11.1: other, 1.11.2: other, 1.11.3: other, 1.11.4: other, 1.12.0: other, 1.13.0: other, 1.13.1: other,
  1.13.2: other, 1.13.3: other, 2.0.1: other, 2.0.2: other, 2.0.3: other, 2.2.0: other, 2.3.0: other, 2.3.1: other, 2.3.2: other,
  2.4.0: other, 2.4.1: other, 2.5.0: other, 2.5.1: other, 2.6.0: good, 2.6.1: good, 2.7.0: good, 2.7.1: good, 2.8.0: bad,
  2.9.0: bad, 2.10.0: bad, 2.11.0: bad, 2.12.0: bad, 2.12.1: good, 2.13.0: good, 2.13.1: good, 2.14.0: good, 2.15.0: good,
  2.16.0: good, 2.16.1: good, 2.17.0: good, 2.18.0: good, 2.18.1: good, 2.19.0: good, 2.20.0: good, 2.21.0: good, 2.21.1: good,
  2.22.0: good, 2.23.0: good, 2.24.0: good, 2.25.0: other, 2.25.1: good, 2.25.2: good, 2.26.0: good, 2.27.0: good, 2.28.0: good,
  2.28.1: good, 2.29.0: good, 2.30.0: bad, 2.31.0: bad, 2.32.0: bad, 2.33.0: bad, 2.34.0: bad, 2.35.0: bad, 2.35.1: bad, 2.36.0: bad,
  2.37.0: bad, 2.37.1: bad, 2.38.0: bad, 3.0.0: bad, 3.0.1: bad, 3.1.0: bad}
note: Eight ranges. 2.8.0 to 2.12.0 is an earlier bug with the same text. 2.25.0 fails for every manifest under this Terraform.
