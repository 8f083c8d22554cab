# From the repository's root: docker build -f configs/deploy/Dockerfile -t spillway .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /image/spillway ./cmd/spillway && mkdir /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /image/spillway /src/LICENSE /
COPY --from=build --chown=65532:65532 /empty /tmp
USER 65532:65532
WORKDIR /tmp
ENTRYPOINT ["/spillway"]
