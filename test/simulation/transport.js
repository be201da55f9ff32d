// The transport module of a simulated run. It leads to whichever server is being simulated.
export const wire = { server: undefined };

export default (peer) => wire.server.connect(peer);
