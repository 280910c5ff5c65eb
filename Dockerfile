# Not the slim image, which lacks the git that a search of commits needs.
ARG PYTHON_IMAGE=python:3.11
FROM ${PYTHON_IMAGE}

COPY . /source
RUN python -m pip install --no-cache-dir --constraint /source/constraints.txt /source

ENV TFBISECT_HOME=/tmp/home TFBISECT_CACHE=/tmp/cache
USER 65534:65534
CMD ["tfbisect", "--help"]
