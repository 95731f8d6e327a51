FROM python:3.15-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[meter]' \
    && useradd --uid 10001 --create-home --home-dir /data zenbat

# Downloaded models, and the meter's ledger, go here.
VOLUME /data
WORKDIR /data
USER 10001
EXPOSE 8000
ENTRYPOINT ["zenbat", "serve", "--host", "0.0.0.0"]
