ARG BASE=docker.io/library/golang:1.26.3

FROM ${BASE} AS build
WORKDIR /src
COPY go.mod *.go ./
RUN CGO_ENABLED=0 go build -trimpath -o /strategy .

FROM scratch
COPY --from=build /strategy /strategy
ENV HOST=0.0.0.0
USER 65532
EXPOSE 8080
ENTRYPOINT ["/strategy"]
