const PASSED_ON = new Set(
  process.platform === "win32"
    ? [
        ...["APPDATA", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATH", "PROCESSOR_ARCHITECTURE"],
        ...["SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE", "PROGRAMFILES"],
      ]
    : ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"],
);

/** Whether the official clients give this variable to a server that they start. */
export const isPassedOnBySdks = (name: string): boolean => PASSED_ON.has(name.toUpperCase());
