// Installs and builds whatever is missing or out of date.
import "./install.js";
import { buildIfStale } from "./freshness.js";

buildIfStale();
