const PAGE_SIZE = 60;
const getElement = (id) => document.getElementById(id);
const frameCounts = JSON.parse(getElement("frame-counts").textContent);
const cards = [...getElement("gallery").children];
let maxVisibleCount = PAGE_SIZE;

function updateGallery() {
  const selection = ["type", "range", "weather"].map((id) => getElement(id).value).join();
  const matchingCards = cards.filter((card) => card.dataset.selections.split(" ").includes(selection));
  const visibleCards = new Set(matchingCards.slice(0, maxVisibleCount));
  const viewBoxKey = getElement("zoom").checked ? "closeUp" : "fullFrame";
  for (const card of cards) card.hidden = !visibleCards.has(card);
  for (const card of visibleCards) card.querySelector("svg").setAttribute("viewBox", card.dataset[viewBoxKey]);
  for (const id of ["masks", "boxes", "semantic", "zoom"]) {
    document.body.classList.toggle(`with-${id}`, getElement(id).checked);
  }
  getElement("more").hidden = visibleCards.size === matchingCards.length;
  const total = frameCounts[selection] ?? 0;
  const sampleNote = matchingCards.length < total ? `; this page holds ${matchingCards.length} of them` : "";
  getElement("status").value = `${total.toLocaleString("en")} ${total === 1 ? "frame" : "frames"}${sampleNote}`;
}

function toggleEnlargedCard(event) {
  if (event.type === "click" || event.key === "Enter") {
    const card = event.target.closest("figure");
    card?.classList.toggle("large");
    card?.scrollIntoView({ block: "nearest" });
  }
}

getElement("controls").addEventListener("change", (event) => {
  if (event.target.matches("select")) maxVisibleCount = PAGE_SIZE;
  updateGallery();
});
getElement("more").addEventListener("click", () => {
  maxVisibleCount += PAGE_SIZE;
  updateGallery();
});
getElement("gallery").addEventListener("click", toggleEnlargedCard);
getElement("gallery").addEventListener("keydown", toggleEnlargedCard);
updateGallery();
