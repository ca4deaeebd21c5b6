import { Marks } from "./marks.js";
import { openStage } from "./viewer.js";

for (const viewer of [...document.querySelectorAll(".stage")].flatMap(openStage)) new Marks(viewer);
