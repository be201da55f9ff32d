FROM node:22-slim AS build
WORKDIR /source
COPY . .
RUN npm ci --ignore-scripts && npm pack --pack-destination /tmp

FROM node:22-slim
COPY --from=build /tmp/mcp-soak-*.tgz /tmp/mcp-soak.tgz
RUN npm install --global --ignore-scripts /tmp/mcp-soak.tgz && rm -r /tmp/mcp-soak.tgz /root/.npm
USER 1000
WORKDIR /home/node
ENTRYPOINT ["mcp-soak"]
